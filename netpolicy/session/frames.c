#include "netpolicy/session/frames.h"

#include "base/json_slice.h"
#include "init/protocol.h"
#include "netpolicy/sandbox/entries.h"
#include "netpolicy/session/advice.h"
#include "netpolicy/session/fields.h"

#include <unistd.h>

enum {
    PROTOCOL_VERSION = 1,
    INPUT_SIZE_LIMIT = 1024 * 1024,
};

struct frame {
    struct slice json;
    struct slice id;
    struct call *call; /* NULL if no command has the id, as when it has just ended */
    uint64_t size;
    uint64_t signal;
};

/* A call's context. */
struct receipt {
    bool is_owed;
};

static struct json_writer begin_frame(struct session *session, const char *type, struct slice id) {
    struct json_writer json = {&session->output};
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "type"), type);
    if (id.length)
        json_write_raw(JSON_KEY(&json, "id"), id);
    return json;
}

static void end_frame(struct json_writer *json) {
    json_end_object(json);
    buffer_append_byte(json->out, '\n');
}

static void give_up(struct session *session, const char *message) {
    struct frames *frames = session->context;
    struct json_writer json = begin_frame(session, "failed", SLICE(""));
    json_write_string(JSON_KEY(&json, "message"), message);
    end_frame(&json);
    session->exit_status = EXIT_SETUP_FAILED;
    session->is_over = frames->has_failed = true;
}

static void tell_start(struct session *session) {
    if (session->state == SANDBOX_FAILED) {
        give_up(session, session->failure.text);
        return;
    }
    struct json_writer json = begin_frame(session, "ready", SLICE(""));
    json_write_number(JSON_KEY(&json, "protocol"), PROTOCOL_VERSION);
    json_write_raw(JSON_KEY(&json, "sandbox"), slice_of(session->description));
    end_frame(&json);
}

static void tell_taken(struct session *session, struct slice id) {
    struct json_writer json = begin_frame(session, "taken", id);
    end_frame(&json);
}

static void tell_streams(struct session *session, struct call *call, struct buffer output[STREAM_COUNT]) {
    struct receipt *receipt = call->context;
    if (receipt->is_owed && !buffer_length(&call->input)) {
        receipt->is_owed = false;
        tell_taken(session, call->id);
    }
    for (int stream = STDOUT_FILENO; stream < STREAM_COUNT; stream++) {
        if (!buffer_length(&output[stream]))
            continue;
        struct json_writer json =
            begin_frame(session, stream == STDOUT_FILENO ? "stdout" : "stderr", call->id);
        json_write_number(JSON_KEY(&json, "size"), buffer_length(&output[stream]));
        end_frame(&json);
        buffer_append(&session->output, buffer_slice(&output[stream]));
        buffer_clear(&output[stream]);
    }
}

static void tell_refusals(struct session *session, struct call *call) {
    AUTO_BUFFER struct buffer advice = {0};
    struct execution *execution = &call->execution;
    advice_append(execution, &advice);
    struct json_writer json = begin_frame(session, "refusals", call->id);
    result_write_refusals(JSON_KEY(&json, "denied"), &execution->result.refusals);
    json_write_text(JSON_KEY(&json, "advice"), buffer_slice(&advice));
    end_frame(&json);
    summary_free(&execution->result.refusals);
    execution->has_early_refusals = false;
}

static void tell_progress(struct session *session, struct call *call) {
    tell_streams(session, call, call->streams.captured);
    if (call->execution.has_early_refusals)
        tell_refusals(session, call);
}

static void tell_end(struct session *session, struct call *call) {
    AUTO_BUFFER struct buffer advice = {0};
    struct execution *execution = &call->execution;
    if (((struct frames *)session->context)->has_failed)
        return;
    tell_streams(session, call, execution->result.output);
    advice_append(execution, &advice);
    struct json_writer json = begin_frame(session, "ended", call->id);
    result_write_ending(&json, &execution->result);
    json_write_number(JSON_KEY(&json, "serial"), execution->result.serial);
    json_write_text(JSON_KEY(&json, "messages"), buffer_slice(&execution->lines));
    json_write_string(JSON_KEY(&json, "failure"), execution->failure);
    json_write_text(JSON_KEY(&json, "advice"), buffer_slice(&advice));
    end_frame(&json);
}

static void tell_close(struct session *session, struct slice last_lines) {
    if (((struct frames *)session->context)->has_failed)
        return;
    struct json_writer json = begin_frame(session, "closed", SLICE(""));
    json_write_text(JSON_KEY(&json, "messages"), last_lines);
    end_frame(&json);
}

static bool read_run(struct call *call, struct slice json, struct error *error) {
    struct execution_request *request = &call->request;
    string_vector command = {0};
    struct slice known;
    const struct field fields[] = {
        {"type", .json = &known},
        {"id", .json = &known},
        {"command", .texts = &command, .is_required = true},
        {"cwd", .text = &request->working_directory},
        {"env", .texts = &request->variables},
        {"timeout_ms", .number = &request->timeout_ms, .most = INT64_MAX},
        {"input", .boolean = &call->expects_input},
        {"raw", .boolean = &call->is_raw},
        {0},
    };
    if (!fields_read(&call->arena, json, fields, true, error))
        return false;
    /* A bare name would pass on a variable of the session's own. */
    for (size_t i = 0; i < request->variables.count; i++)
        if (!strchr(request->variables.items[i], '='))
            return fail(error, "each item of 'env' must be NAME=VALUE");
    request->command = command.items;
    return command.count || fail(error, "'command' is empty");
}

/* A wrong command may come from the client's own caller, so it fails alone. */
static bool take_run(struct session *session, const struct frame *frame, struct error *error) {
    if (frame->call)
        return fail(error, "the id %.*s is in use", SLICE_ARGS(frame->id));
    struct call *call = call_new(frame->id);
    call->context = arena_new(&call->arena, sizeof(struct receipt));
    if (read_run(call, frame->json, error))
        session_add(session, call);
    else
        session_refuse(session, call, error->text);
    return true;
}

static void take_bytes(struct session *session, struct slice bytes) {
    struct slice id = slice_of(((struct frames *)session->context)->input_id);
    struct call *call = session_call_of(session, id);
    if (!call) {
        tell_taken(session, id);
        return;
    }
    ((struct receipt *)call->context)->is_owed = true;
    buffer_append(&call->input, bytes);
    call_feed(call);
    session_review(session, call);
}

static bool take_input(struct session *session, const struct frame *frame, struct error *error) {
    struct frames *frames = session->context;
    if (frame->call && !frame->call->expects_input)
        return fail(error, "the command %.*s takes no more input", SLICE_ARGS(frame->id));
    if (frame->call && buffer_length(&frame->call->input))
        return fail(error, "the last input for the command %.*s has not been taken", SLICE_ARGS(frame->id));
    slice_to_string(frame->id, frames->input_id, sizeof frames->input_id);
    session->awaited_size = frame->size;
    if (!frame->size)
        take_bytes(session, SLICE(""));
    return true;
}

static bool take_control(struct session *session, const char *type, const struct frame *frame,
                         struct error *error) {
    struct call *call = frame->call;
    if (strcmp(type, "end_input") == 0) {
        if (call) {
            call->expects_input = false;
            call_feed(call);
        }
    } else if (strcmp(type, "signal") == 0) {
        if (!frame->signal)
            return fail(error, "'signal' is missing");
        if (call)
            execution_signal(&call->execution, (int)frame->signal);
    } else if (strcmp(type, "refusals") == 0) {
        if (call && call->is_started)
            execution_ask_refusals(&call->execution);
        else if (call)
            tell_refusals(session, call);
    } else if (strcmp(type, "cancel") == 0) {
        if (call)
            call_cancel(call);
    } else {
        return fail(error, "there is no type '%.64s'", type);
    }
    if (call)
        session_review(session, call);
    return true;
}

static bool take_frame(struct session *session, struct slice line, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct frame frame = {json_slice_check(line, JSON_LONE_SURROGATES)};
    struct control_number digits;
    const char *type = "";
    uint64_t id = UINT64_MAX;
    const struct field fields[] = {
        {"type", .text = &type, .is_required = true},
        {"id", .number = &id, .most = INT64_MAX},
        {"size", .number = &frame.size, .most = INPUT_SIZE_LIMIT},
        {"signal", .number = &frame.signal, .least = 1, .most = NSIG - 1},
        {0},
    };
    if (!fields_read(&arena, frame.json, fields, false, error))
        return false;
    if (frame.size && strcmp(type, "input") != 0)
        return fail(error, "only input has a 'size'");
    if (strcmp(type, "kill") == 0) {
        session->is_over = session->ends_sandbox = true;
        return true;
    }
    if (id == UINT64_MAX)
        return fail(error, "'id' is missing");
    frame.id = control_format_number(&digits, id);
    frame.call = session_call_of(session, frame.id);
    if (strcmp(type, "run") == 0)
        return take_run(session, &frame, error);
    if (strcmp(type, "input") == 0)
        return take_input(session, &frame, error);
    return take_control(session, type, &frame, error);
}

static void take_line(struct session *session, struct slice line) {
    struct error error;
    if (take_frame(session, line, &error))
        return;
    error_add_context(&error, "bad frame");
    give_up(session, error.text);
}

static void refuse_long_line(struct session *session) {
    give_up(session,
            arena_format(&session->arena, "bad frame: its line is longer than %d bytes", SESSION_LINE_LIMIT));
}

const struct dialect frames_dialect = {
    .call_limit = COMMAND_LIMIT,
    .take_line = take_line,
    .refuse_long_line = refuse_long_line,
    .take_bytes = take_bytes,
    .tell_start = tell_start,
    .tell_progress = tell_progress,
    .tell_end = tell_end,
    .tell_close = tell_close,
};
