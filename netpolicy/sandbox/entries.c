#include "netpolicy/sandbox/entries.h"

#include "base/file.h"
#include "base/process.h"
#include "base/system.h"
#include "init/owners.h"
#include "init/protocol.h"
#include "netpolicy/rootfs/programs.h"
#include "netpolicy/sandbox/guarded_paths.h"
#include "netpolicy/sandbox/variables.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    EVENT_BATCH = 16,
    FAILURE_SIZE_LIMIT = 1024,
    PROXY_PATIENCE_MS = 100,
    LOG_SHARE = 16 * 1024, /* what one command is shown of the log */
};

struct visit {
    struct list link;
    int socket;
    uint64_t serial; /* of its job while that runs; else 0 */
    char *program;   /* NULL until it has sent a command */
    struct cgroup_usage before;
    uint64_t fillings_before;
    struct summary refusals;
};

static struct visit *visit_of(struct list *link) {
    return CONTAINER_OF(link, struct visit, link);
}

static bool watch(const struct entries *entries, int socket, const void *subject) {
    return socket < 0 || epoll_ctl(entries->watcher, EPOLL_CTL_ADD, socket,
                                   &(struct epoll_event){EPOLLIN, {.ptr = (void *)subject}}) == 0;
}

bool entries_open(struct entries *entries, struct error *error) {
    const struct doors *doors = entries->doors;
    process_allow_most_files();
    entries->idle_since = clock_now();
    return ((entries->watcher = epoll_create1(EPOLL_CLOEXEC)) >= 0 &&
            watch(entries, doors->by_id, &doors->by_id) && watch(entries, doors->by_name, &doors->by_name)) ||
           fail(error, "cannot watch the sandbox's door: %m");
}

static void tell_init(const struct entries *entries, enum control_type type, const struct visit *visit,
                      struct slice detail) {
    struct control_number serial;
    if (visit->serial)
        control_send(*entries->init, &(struct control_message){
                                         type, {control_format_number(&serial, visit->serial), detail}});
}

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

static void audit_ending(const struct entries *entries, const struct visit *visit,
                         const struct result *result) {
    struct control_number code;
    for (enum amount limit = 0; limit < AMOUNT_COUNT; limit++)
        if (result_has_hit(result, limit))
            tell_proxy(entries,
                       &(struct control_message){CONTROL_LIMIT_HIT, {slice_of(amount_infos[limit].key)}});
    if (!tell_proxy_of(entries, visit->program, control_format_number(&code, (uint64_t)result->exit_code)))
        log_line("a command is missing from the audit log, since the proxy was stopped or stalled");
}

static void end_visit(struct entries *entries, struct visit *visit) {
    tell_init(entries, CONTROL_CANCEL_JOB, visit, SLICE(""));
    if (visit->serial && entries->unclaimed) /* its visitor left before it could be told */
        summary_add_all(entries->unclaimed, &visit->refusals);
    if (visit->serial)
        audit_ending(entries, visit, &(struct result){.exit_code = exit_status_of(SIGTERM)});
    list_remove(&visit->link);
    close(visit->socket);
    summary_free(&visit->refusals);
    free(visit->program);
    free(visit);
    entries->visit_count--;
    entries->idle_since = clock_now();
}

static bool welcome(const struct entries *entries, int socket) {
    AUTO_BUFFER struct buffer variables = {0};
    struct control_number limit;
    orders_append_texts((const char *[]){NULL}, &entries->spec->secret_variables, &variables);
    orders_append_texts((const char *[]){NULL}, &entries->spec->placeholders, &variables);
    return control_send(
        socket, &(struct control_message){
                    CONTROL_WELCOME,
                    {slice_of(entries->id), slice_of(entries->description),
                     control_format_number(&limit, entries->plan->settings.amounts[AMOUNT_MAX_OUTPUT]),
                     buffer_slice(&variables)}});
}

static void admit(struct entries *entries, int listener) {
    struct error error;
    int socket = door_accept(listener);
    if (socket < 0)
        return;
    struct visit *visit = memory_new(sizeof *visit);
    visit->socket = socket;
    list_append(&entries->visits, &visit->link);
    bool has_room = ++entries->visit_count <= VISIT_LIMIT;
    if (!has_room) {
        error_set(&error, "the sandbox is running %d commands, which is the most at once", VISIT_LIMIT);
        control_tell_failure(socket, &error);
    }
    if (!has_room || !watch(entries, socket, visit) || !welcome(entries, socket))
        end_visit(entries, visit);
}

/* The visitor has checked the command against its own environment. Ours may hold other secrets. */
static bool check_command(const struct entries *entries, struct visit *visit, int file, uint64_t word_count,
                          struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer storage = {0};
    if (!descriptor_read(file, ORDERS_SIZE_LIMIT, &storage))
        return fail(error, "cannot read the command: %m");
    struct slice text = buffer_slice(&storage);
    if (!word_count || word_count > text.length || text.data[text.length - 1])
        return fail(error, "the command is malformed");
    char **words = orders_take_words(&arena, &text, word_count);
    visit->program = memory_format("%.*s", PATH_MAX, words[0]);
    while (text.length)
        if (!variables_check_assignment(entries->spec, slice_take_until(&text, 0).data, error))
            return false;
    return variables_check_command(entries->spec, (const char *const *)words, error);
}

/* No descriptor can leave a gVisor guest, so the visitor gets a socket in place of the terminal's master. */
static bool open_relay(const struct visit *visit, int *guests_end, struct error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(error, "cannot make a socket for the terminal: %m");
    AUTO_CLOSE int visitors_end = ends[0];
    *guests_end = ends[1];
    return (fcntl(visitors_end, F_SETFL, O_NONBLOCK) == 0 &&
            control_send(visit->socket,
                         &(struct control_message){CONTROL_TERMINAL, {{0}}, {visitors_end}, 1})) ||
           fail(error, "cannot hand over the terminal: %m");
}

static bool execute(struct entries *entries, struct visit *visit, const struct control_message *message,
                    struct error *error) {
    struct job_request request = {.serial = ++entries->last_serial};
    if (!message->descriptor_count)
        return fail(error, "the launcher has too many open files");
    slice_to_number(message->fields[0], UINT32_MAX, &request.word_count);
    struct slice numbers = message->fields[2];
    slice_to_number(slice_take_word(&numbers, " "), INT64_MAX, &request.timeout_ms);
    slice_to_number(slice_take_word(&numbers, " "), UINT32_MAX, &request.ignored_signals);
    request.has_terminal = slice_to_struct(message->fields[3], &request.terminal, sizeof request.terminal);
    if (!check_command(entries, visit, message->descriptors[0], request.word_count, error))
        return false;
    entries_announce(entries);
    struct control_message order = *message;
    AUTO_CLOSE int relay = -1;
    if (request.has_terminal && plan_has_guest_channel(entries->plan)) {
        if (order.descriptor_count == CONTROL_DESCRIPTOR_LIMIT)
            return fail(error, "the command is malformed");
        if (!open_relay(visit, &relay, error))
            return false;
        order.descriptors[order.descriptor_count++] = relay;
    }
    order.type = CONTROL_START_JOB;
    order.fields[0] = SLICE_OF_STRUCT(request);
    order.fields[2] = order.fields[3] = SLICE("");
    visit->fillings_before = entries->root_gauge->fillings;
    visit->before = cgroup_read_usage(&entries->plan->cgroup);
    if (!control_send(*entries->init, &order))
        return fail(error, "cannot pass the command to the sandbox: %m");
    visit->serial = request.serial;
    return true;
}

static void hand_over_log(struct entries *entries, const struct visit *visit) {
    struct control_number shown;
    struct log *log = entries->log;
    bool is_here = log->file >= 0 && !log->is_taken;
    log->is_taken |= control_send(
        visit->socket, &(struct control_message){
                           CONTROL_DONE, {control_format_number(&shown, log->shown)}, {log->file}, is_here});
}

static bool hand_over_layer(const struct entries *entries, const struct visit *visit, struct error *error) {
    const struct plan *plan = entries->plan;
    if (!plan->root.image)
        return fail(error, "the sandbox does not run on an image; start it with --image");
    struct control_message answer = {
        CONTROL_DONE,
        {slice_of(plan->root.image->digest), slice_of(plan->authority), SLICE_OF_STRUCT(plan->image_ids)},
        {plan->root.writable_layer},
        1};
    return control_send(visit->socket, &answer) || fail(error, "cannot hand over the sandbox's files: %m");
}

/* They go as a descriptor, so that the message always fits. Each is sent once. */
static void send_with_refusals(struct visit *visit, struct control_message message) {
    AUTO_BUFFER struct buffer refusals = {0};
    summary_pack(&visit->refusals, &refusals);
    AUTO_CLOSE int file = buffer_length(&refusals) ? descriptor_holding(buffer_slice(&refusals)) : -1;
    message.descriptors[0] = file;
    message.descriptor_count = file >= 0;
    if (control_send(visit->socket, &message))
        summary_free(&visit->refusals);
}

static bool obey(struct entries *entries, struct visit *visit, const struct control_message *message,
                 struct error *error) {
    if (message->type == CONTROL_EXECUTE && !visit->program)
        return execute(entries, visit, message, error);
    if (message->type == CONTROL_TAKE_LAYER)
        return hand_over_layer(entries, visit, error);
    if (message->type == CONTROL_TAKE_GUARDED)
        return guarded_paths_tell(visit->socket, entries->plan, entries->spec, error);
    if (message->type == CONTROL_SIGNAL)
        tell_init(entries, CONTROL_SIGNAL_JOB, visit, message->fields[0]);
    else if (message->type == CONTROL_CANCEL_JOB)
        tell_init(entries, CONTROL_CANCEL_JOB, visit, SLICE(""));
    else if (message->type == CONTROL_RESIZE)
        tell_init(entries, CONTROL_RESIZE, visit, message->fields[0]);
    else if (message->type == CONTROL_DISCARD)
        control_send(*entries->init, message);
    else if (message->type == CONTROL_TAKE_REFUSALS)
        send_with_refusals(visit, (struct control_message){CONTROL_TAKE_REFUSALS});
    else if (message->type == CONTROL_TAKE_LOG)
        hand_over_log(entries, visit);
    else if (message->type != CONTROL_HELLO)
        return fail(error, "the sandbox was started by another release of netpolicy, which cannot do that");
    return true;
}

static void hear_visitor(struct entries *entries, struct visit *visit) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message message;
    struct error error;
    if (!control_receive(visit->socket, &storage, &message)) {
        if (errno != EAGAIN)
            end_visit(entries, visit);
        return;
    }
    if (!obey(entries, visit, &message, &error))
        control_send(visit->socket, &(struct control_message){CONTROL_FAILED, {slice_of(error.text)}});
    control_close_descriptors(&message);
}

void entries_handle(struct entries *entries) {
    struct epoll_event events[EVENT_BATCH];
    int count = epoll_wait(entries->watcher, events, EVENT_BATCH, 0);
    for (int i = 0; i < count; i++) {
        void *subject = events[i].data.ptr;
        if (subject == &entries->doors->by_id || subject == &entries->doors->by_name)
            admit(entries, *(int *)subject);
        else
            hear_visitor(entries, subject);
    }
}

static void report_ending(struct entries *entries, struct visit *visit, struct job_ending ending,
                          const char *remark, bool is_failure) {
    AUTO_BUFFER struct buffer numbers = {0};
    AUTO_BUFFER struct buffer lines = {0};
    struct cgroup_usage now = cgroup_read_usage(&entries->plan->cgroup);
    struct result result = {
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
    send_with_refusals(visit, (struct control_message){CONTROL_ENDED,
                                                       {buffer_slice(&numbers), buffer_slice(&lines),
                                                        slice_of(is_failure ? remark : NULL)}});
    visit->serial = 0;
    audit_ending(entries, visit, &result);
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
    report_ending(entries, visit, ending, remark, failure.length > 0);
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

int entries_time_left(const struct entries *entries) {
    if (!entries->idle_ms || entries->visit_count)
        return -1;
    uint64_t passed = clock_now() - entries->idle_since;
    uint64_t left = passed < entries->idle_ms ? entries->idle_ms - passed : 0;
    return left < INT_MAX ? (int)left : INT_MAX;
}

void entries_close(struct entries *entries, const struct result *ending) {
    struct job_ending cut_short = {ending->has_timed_out ? EXIT_TIMED_OUT : exit_status_of(SIGKILL),
                                   ending->has_timed_out};
    while (entries->inquiries.count)
        settle_inquiry(entries, OWNER_UNKNOWN);
    list_each (link, &entries->visits) {
        if (visit_of(link)->serial)
            report_ending(entries, visit_of(link), cut_short, "the sandbox ended while the command ran",
                          true);
        end_visit(entries, visit_of(link));
    }
    descriptor_close(&entries->watcher);
}
