#include "base/file.h"
#include "init/owners.h"
#include "netpolicy/rootfs/programs.h"
#include "netpolicy/sandbox/visit.h"

#include <poll.h>

enum {
    PROXY_PATIENCE_MS = 100,
    FAILURE_SIZE_LIMIT = 1024,
    LOG_SHARE = 16 * 1024, /* what one command is shown of the log */
};

/* A proxy that has stalled must not stop the commands. */
static bool tell_proxy(const struct entries *entries, const struct control_message *news) {
    return *entries->proxy >= 0 &&
           poll(&(struct pollfd){*entries->proxy, POLLOUT}, 1, PROXY_PATIENCE_MS) > 0 &&
           control_send(*entries->proxy, news);
}

static bool tell_proxy_of(const struct entries *entries, const char *program, struct slice exit_code) {
    return tell_proxy(entries,
                      &(struct control_message){CONTROL_STARTED, {[2] = slice_of(program), exit_code}});
}

void entries_announce(struct entries *entries) {
    if (!entries->is_known_to_proxy)
        entries->is_known_to_proxy = tell_proxy_of(entries, "exec", SLICE(""));
}

void visit_audit_ending(const struct entries *entries, const struct visit *visit,
                        const struct result *result) {
    struct control_number code;
    for (enum amount limit = 0; limit < AMOUNT_COUNT; limit++)
        if (result_has_hit(result, limit))
            tell_proxy(entries,
                       &(struct control_message){CONTROL_LIMIT_HIT, {slice_of(amount_infos[limit].key)}});
    if (!tell_proxy_of(entries, visit->program, control_format_number(&code, (uint64_t)result->exit_code)))
        log_line("a command is missing from the audit log, since the proxy was stopped or stalled");
}

void visit_pass_on_answer(const struct entries *entries, const struct control_message *answer) {
    if (!tell_proxy(entries,
                    &(struct control_message){CONTROL_ANSWER, {answer->fields[0], answer->fields[1]}}))
        log_line("an answer was lost, since the proxy was stopped or stalled");
}

/* They go as a descriptor, so that the message always fits. Each is sent once. */
void visit_send_with_refusals(struct visit *visit, struct control_message message) {
    AUTO_BUFFER struct buffer refusals = {0};
    summary_pack(&visit->refusals, &refusals);
    AUTO_CLOSE int file = buffer_length(&refusals) ? descriptor_holding(buffer_slice(&refusals)) : -1;
    message.descriptors[0] = file;
    message.descriptor_count = file >= 0;
    if (control_send(visit->socket, &message))
        summary_free(&visit->refusals);
}

void visit_report_ending(struct entries *entries, struct visit *visit, struct job_ending ending,
                         const char *remark, bool is_failure) {
    AUTO_BUFFER struct buffer numbers = {0};
    AUTO_BUFFER struct buffer lines = {0};
    struct cgroup_usage now = cgroup_read_usage(&entries->plan->cgroup);
    struct result result = {
        .serial = visit->serial,
        .exit_code = ending.exit_status,
        .has_timed_out = ending.has_timed_out,
        .is_root_full = root_gauge_was_hit(entries->root_gauge, visit->fillings_before, ending.exit_status),
        .cpu_ms = ending.cpu_ms,
        .usage = {ending.memory_peak, now.memory_kills - visit->before.memory_kills,
                  now.refused_forks - visit->before.refused_forks}};
    door_pack_ending(&result, &numbers);
    if (!entries->log->is_taken)
        log_take(entries->log, LOG_SHARE, &lines);
    if (remark)
        log_append(&lines, "%s", remark);
    if (*entries->proxy < 0)
        log_append(&lines, "the proxy was not running when the command ended, so the sandbox had no network");
    visit_send_with_refusals(visit, (struct control_message){CONTROL_ENDED,
                                                             {buffer_slice(&numbers), buffer_slice(&lines),
                                                              slice_of(is_failure ? remark : NULL)}});
    visit->serial = 0;
    visit_audit_ending(entries, visit, &result);
}

static void note_end(struct entries *entries, struct visit *visit, const struct control_message *news) {
    AUTO_ARENA struct arena arena = {0};
    struct job_ending ending;
    struct slice failure = slice_first(news->fields[2], FAILURE_SIZE_LIMIT);
    if (!job_ending_read(news->fields[1], &ending)) {
        ending = (struct job_ending){EXIT_SETUP_FAILED};
        failure = SLICE("the sandbox's report of the command's end is malformed");
    }
    const char *remark = failure.length ? arena_copy(&arena, failure.data, failure.length) : NULL;
    if (ending.exit_status == EXIT_NOT_FOUND && !entries->plan->root.image)
        remark = programs_advise(&arena, &entries->plan->mounts, visit->program);
    visit_report_ending(entries, visit, ending, remark, failure.length > 0);
}

static void record(struct entries *entries, const struct control_message *refusal, uint64_t owner,
                   uint64_t last_serial) {
    bool is_told = false;
    list_each (link, &entries->visits) {
        struct visit *visit = visit_of(link);
        if (visit->serial &&
            (owner == OWNER_UNKNOWN ? visit->serial <= last_serial : visit->serial == owner)) {
            summary_add(&visit->refusals, refusal);
            is_told = true;
        }
    }
    if (!is_told && entries->unclaimed)
        summary_add(entries->unclaimed, refusal);
    struct slice ticket = inquiry_ticket_of(refusal);
    if (ticket.length)
        tell_proxy(entries, &(struct control_message){CONTROL_RECORDED, {refusal->fields[0], ticket}});
}

static void settle_inquiry(struct entries *entries, uint64_t owner) {
    struct inquiry *inquiry = inquiries_take_oldest(&entries->inquiries);
    if (!inquiry)
        return;
    record(entries, &inquiry->refusal, owner, inquiry->last_serial);
    inquiry_free(inquiry);
}

void entries_hear_init(struct entries *entries, const struct control_message *news) {
    uint64_t serial = 0;
    if (news->type == CONTROL_OWNER) {
        settle_inquiry(entries,
                       slice_to_struct(news->fields[0], &serial, sizeof serial) ? serial : OWNER_UNKNOWN);
        return;
    }
    slice_to_number(news->fields[0], UINT64_MAX, &serial);
    list_each (link, &entries->visits) {
        struct visit *visit = visit_of(link);
        if (!serial || visit->serial != serial)
            continue;
        if (news->type == CONTROL_JOB_ENDED)
            note_end(entries, visit, news);
        else if (news->type == CONTROL_JOB_TERMINAL && news->descriptor_count &&
                 !plan_uses_gvisor(entries->plan))
            control_send(visit->socket,
                         &(struct control_message){CONTROL_TERMINAL, {{0}}, {news->descriptors[0]}, 1});
    }
}

/* It does not if no command runs, or if all of a staying sandbox's processes are from its one command. */
static bool owner_matters(const struct entries *entries) {
    if (entries->unclaimed && entries->last_serial == 1)
        return false;
    list_each (link, &entries->visits)
        if (visit_of(link)->serial)
            return true;
    return false;
}

void entries_note_refusal(struct entries *entries, const struct control_message *refusal) {
    if (!owner_matters(entries) ||
        !inquiries_ask(&entries->inquiries, *entries->init, refusal, entries->last_serial))
        record(entries, refusal, OWNER_UNKNOWN, entries->last_serial);
}

void visits_settle_inquiries(struct entries *entries) {
    while (entries->inquiries.count)
        settle_inquiry(entries, OWNER_UNKNOWN);
}
