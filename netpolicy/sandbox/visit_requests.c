#include "base/file.h"
#include "netpolicy/sandbox/guarded_paths.h"
#include "netpolicy/sandbox/variables.h"
#include "netpolicy/sandbox/visit.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

void visit_tell_init(const struct entries *entries, enum control_type type, const struct visit *visit,
                     struct slice detail) {
    struct control_number serial;
    if (visit->serial)
        control_send(*entries->init, &(struct control_message){
                                         type, {control_format_number(&serial, visit->serial), detail}});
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

static size_t count_commands(const struct entries *entries) {
    size_t count = 0;
    list_each (link, &entries->visits)
        count += visit_of(link)->serial != 0;
    return count;
}

static bool execute(struct entries *entries, struct visit *visit, const struct control_message *message,
                    struct error *error) {
    struct job_request request = {.serial = ++entries->last_serial};
    if (count_commands(entries) == COMMAND_LIMIT)
        return fail(error, "the sandbox is running %d commands, which is the most at once", COMMAND_LIMIT);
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
    if (request.has_terminal && plan_uses_gvisor(entries->plan)) {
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
    visit->has_terminal = request.has_terminal;
    visit_note_shared_terminal(entries, visit);
    visit_tell_questions(entries, visit);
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

bool visit_obey(struct entries *entries, struct visit *visit, const struct control_message *message,
                struct error *error) {
    if (message->type == CONTROL_EXECUTE && !visit->program)
        return execute(entries, visit, message, error);
    if (message->type == CONTROL_TAKE_LAYER)
        return hand_over_layer(entries, visit, error);
    if (message->type == CONTROL_TAKE_GUARDED)
        return guarded_paths_tell(visit->socket, entries->plan, entries->spec, error);
    if (message->type == CONTROL_SIGNAL)
        visit_tell_init(entries, CONTROL_SIGNAL_JOB, visit, message->fields[0]);
    else if (message->type == CONTROL_CANCEL_JOB)
        visit_tell_init(entries, CONTROL_CANCEL_JOB, visit, SLICE(""));
    else if (message->type == CONTROL_RESIZE)
        visit_tell_init(entries, CONTROL_RESIZE, visit, message->fields[0]);
    else if (message->type == CONTROL_ANSWER)
        visit_pass_on_answer(entries, message);
    else if (message->type == CONTROL_DISCARD)
        control_send(*entries->init, message);
    else if (message->type == CONTROL_TAKE_REFUSALS)
        visit_send_with_refusals(visit, (struct control_message){CONTROL_TAKE_REFUSALS});
    else if (message->type == CONTROL_TAKE_LOG)
        hand_over_log(entries, visit);
    else if (message->type != CONTROL_HELLO)
        return fail(error, "the sandbox was started by another release of netpolicy, which cannot do that");
    return true;
}
