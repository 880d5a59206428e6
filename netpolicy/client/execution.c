#include "netpolicy/client/execution.h"

#include "base/file.h"
#include "base/json_slice.h"
#include "base/registry.h"
#include "base/system.h"
#include "init/protocol.h"
#include "netpolicy/client/staying.h"
#include "netpolicy/sandbox/variables.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define SANDBOX "the sandbox"

/* A sandbox from `run` has no door under its name, so it is looked up in the registry, which takes longer. */
static bool find_door(struct execution *execution, const char *id_or_name, struct error *error) {
    if ((execution->door = door_knock(id_or_name)) >= 0)
        return true;
    registration_vector namesakes = registry_list(&execution->arena, id_or_name);
    vector_each (sandbox, &namesakes) {
        AUTO_CLOSE int door = sandbox->user == geteuid() ? door_knock(sandbox->id) : -1;
        if (door >= 0 && execution->door >= 0)
            return fail(error, "several sandboxes have the name '%s'; take an id from `netpolicy list`",
                        id_or_name);
        if (door >= 0)
            execution->door = descriptor_take(&door);
    }
    if (execution->door >= 0)
        return true;
    if (namesakes.count && namesakes.items[0].user != geteuid())
        return fail(error, "the sandbox '%s' is user %u's, and only its owner can enter it", id_or_name,
                    namesakes.items[0].user);
    return staying_explain_absence(id_or_name, error);
}

static void take_welcome(struct execution *execution, const struct control_message *welcome) {
    struct arena *arena = &execution->arena;
    slice_to_string(welcome->fields[0], execution->result.id, sizeof execution->result.id);
    execution->description = arena_copy(arena, welcome->fields[1].data, welcome->fields[1].length);
    for (struct json_cursor member = {welcome->fields[1]}; json_cursor_next_member(&member);)
        if (slice_equals(member.key, SLICE("\"proxy\"")))
            execution->has_private_proxy = slice_equals(member.value, SLICE("\"private\""));
    slice_to_number(welcome->fields[2], UINT64_MAX, &execution->most_output);
    for (struct slice rest = welcome->fields[3]; rest.length;) {
        struct slice item = slice_take_until(&rest, 0);
        string_vector *list =
            slice_has(item, '=') ? &execution->spec.placeholders : &execution->spec.secret_variables;
        vector_push(arena, list, arena_copy(arena, item.data, item.length));
    }
}

bool execution_open(struct execution *execution, const char *id_or_name, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message welcome;
    *execution = (struct execution){.door = -1, .terminal = -1};
    if (!find_door(execution, id_or_name, error))
        return false;
    if (control_hear(execution->door, SANDBOX, &storage, &welcome, error)) {
        take_welcome(execution, &welcome);
        return true;
    }
    if (errno == EAGAIN)
        return fail_within(error, "'%s' is still starting, or is stopped as by Ctrl-Z", id_or_name);
    return errno == ECONNRESET && staying_explain_absence(id_or_name, error);
}

bool execution_start(struct execution *execution, const struct execution_request *request,
                     struct error *error) {
    AUTO_BUFFER struct buffer text = {0};
    string_vector assignments = {0};
    vector_each (requested, &request->variables) {
        const char *assignment = NULL;
        if (!variables_resolve(&execution->arena, &execution->spec, *requested, &assignment, error))
            return false;
        if (assignment)
            vector_push(&execution->arena, &assignments, assignment);
    }
    if (!variables_check_command(&execution->spec, request->command, error))
        return false;
    struct control_number words;
    AUTO_FREE char *numbers =
        memory_format("%" PRIu64 " %" PRIu32, request->timeout_ms, request->ignored_signals);
    struct control_message message = {
        CONTROL_EXECUTE,
        {control_format_number(&words, orders_append_texts(request->command, &assignments, &text)),
         slice_of(request->working_directory), slice_of(numbers),
         request->terminal ? SLICE_OF_STRUCT(*request->terminal) : SLICE("")}};
    AUTO_CLOSE int file = descriptor_holding(buffer_slice(&text));
    if (file < 0)
        return fail(error, "cannot pass the command to the sandbox: %m");
    message.descriptors[message.descriptor_count++] = file;
    for (size_t i = 0; i < STREAM_COUNT; i++)
        if (request->streams[i] >= 0)
            message.descriptors[message.descriptor_count++] = request->streams[i];
    execution->start_time = clock_now();
    return control_tell(execution->door, SANDBOX, &message, error);
}

void execution_signal(const struct execution *execution, int number) {
    struct control_number digits;
    control_send(execution->door, &(struct control_message){
                                      CONTROL_SIGNAL, {control_format_number(&digits, (uint64_t)number)}});
}

void execution_resize(const struct execution *execution, struct winsize size) {
    control_send(execution->door, &(struct control_message){CONTROL_RESIZE, {SLICE_OF_STRUCT(size)}});
}

void execution_cancel(const struct execution *execution) {
    control_send(execution->door, &(struct control_message){CONTROL_CANCEL_JOB});
}

void execution_fail(struct execution *execution, int exit_code, const char *reason) {
    execution->has_ended = true;
    execution->result.exit_code = exit_code;
    execution->failure = arena_format(&execution->arena, "%s", reason);
    log_append(&execution->lines, "%s", reason);
}

void execution_ask_refusals(const struct execution *execution) {
    control_send(execution->door, &(struct control_message){CONTROL_TAKE_REFUSALS});
}

static void take_refusals(struct execution *execution, const struct control_message *message) {
    AUTO_BUFFER struct buffer refusals = {0};
    if (message->descriptor_count && descriptor_read_whole(message->descriptors[0], &refusals))
        summary_unpack(&execution->result.refusals, buffer_slice(&refusals));
}

static void take_ending(struct execution *execution, const struct control_message *ending) {
    door_unpack_ending(ending->fields[0], &execution->result);
    buffer_append(&execution->lines, ending->fields[1]);
    if (ending->fields[2].length)
        execution->failure = arena_copy(&execution->arena, ending->fields[2].data, ending->fields[2].length);
    take_refusals(execution, ending);
}

/* Each running command hears of a question, but our one standard error needs it only once. */
static void announce(const struct control_message *message) {
    static struct questions heard;
    if (heard.count == QUESTION_LIMIT)
        questions_remove(&heard, questions_oldest(&heard));
    struct question *question = questions_put(&heard, message);
    if (question)
        question_announce(question);
}

static void follow_questions(struct execution *execution, const struct control_message *message) {
    execution->has_heard_question |= message->type == CONTROL_QUESTION;
    if (!execution->prompt) {
        if (message->type == CONTROL_QUESTION)
            announce(message);
    } else if (message->type == CONTROL_QUESTION || message->type == CONTROL_QUESTION_CLOSED) {
        prompt_hear(execution->prompt, message);
    } else if (message->type == CONTROL_TERMINAL &&
               slice_equals(message->fields[0], SLICE(TERMINAL_SHARED))) {
        prompt_note_sharing(execution->prompt);
    }
}

void execution_hear(struct execution *execution) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message message;
    struct error error;
    if (!control_hear(execution->door, SANDBOX, &storage, &message, &error)) {
        execution_fail(execution, errno == ECONNRESET ? exit_status_of(SIGKILL) : EXIT_SETUP_FAILED,
                       error.text);
        message.type = CONTROL_FAILED;
    }
    if (message.type == CONTROL_TERMINAL && message.descriptor_count)
        execution->terminal = descriptor_take(&message.descriptors[0]);
    if ((execution->has_early_refusals = message.type == CONTROL_TAKE_REFUSALS))
        take_refusals(execution, &message);
    follow_questions(execution, &message);
    if (message.type == CONTROL_ENDED)
        take_ending(execution, &message);
    control_close_descriptors(&message);
    execution->has_ended = message.type == CONTROL_ENDED || message.type == CONTROL_FAILED;
    execution->result.duration_ms = clock_now() - execution->start_time;
}

void execution_discard(const struct execution *execution, int reading_end) {
    struct pollfd watched = {reading_end, 0};
    if (reading_end >= 0 && poll(&watched, 1, 0) == 0)
        control_send(execution->door, &(struct control_message){CONTROL_DISCARD, {{0}}, {reading_end}, 1});
}

void execution_collect(struct execution *execution, struct streams *streams) {
    struct result *result = &execution->result;
    streams_drain(streams);
    execution_discard(execution, streams->outside[STDOUT_FILENO]);
    execution_discard(execution, streams->outside[STDERR_FILENO]);
    result_take_streams(result, streams);
    result_explain_limits(result, streams->is_captured, &execution->lines);
}

void execution_close(struct execution *execution) {
    descriptor_close(&execution->door);
    descriptor_close(&execution->terminal);
    result_free(&execution->result);
    buffer_free(&execution->lines);
    arena_free(&execution->arena);
}
