#include "netpolicy/mcp/server.h"

#include "base/file.h"
#include "base/json_slice.h"
#include "netpolicy/mcp/tools.h"
#include "netpolicy/session/fields.h"

#include <unistd.h>

#define STATELESS_VERSION "2026-07-28"
#define SERVER_INFO SLICE("{\"name\":\"netpolicy\",\"version\":\"" CREDPROXY_VERSION "\"}")
#define INSTRUCTIONS                                                                                         \
    "These tools work in one isolated Linux sandbox. It sees only the user's files that were given to it, "  \
    "and its other files are lost when it ends. Its only way to the network is a proxy, which allows what "  \
    "the user's policy lists and adds the real credentials. A key in the environment is a placeholder: use " \
    "it as if it were real. You cannot change the policy. If something is refused, do not retry or look "    \
    "for "                                                                                                   \
    "a way round; tell the user what you need and why."

enum {
    CALL_LIMIT = 64,
    ID_LIMIT = 256,
    CACHE_MS = 60 * 60 * 1000,
};

enum rpc_error {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
    UNSUPPORTED_VERSION = -32022,
};

/* The newest comes first. */
static const char *const handshake_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

struct message {
    struct arena arena;
    struct slice id; /* empty for a notification */
    const char *method;
    struct slice params;
    bool is_stateless;
};

/* A call's context. */
struct pending {
    struct tool_use use;
    bool is_stateless;
    bool is_withdrawn; /* the client has cancelled it, and gets no answer */
};

static struct json_writer begin_response(struct session *session, struct slice id) {
    struct json_writer json = {&session->output};
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "jsonrpc"), "2.0");
    if (id.length)
        json_write_raw(JSON_KEY(&json, "id"), id);
    return json;
}

/* For a result or an error. */
static void end_response(struct json_writer *json) {
    json_end_object(json);
    json_end_object(json);
    buffer_append_byte(json->out, '\n');
}

static struct json_writer begin_result(struct session *session, struct slice id, bool is_stateless) {
    struct json_writer json = begin_response(session, id);
    json_begin_object(JSON_KEY(&json, "result"));
    if (is_stateless) {
        json_write_string(JSON_KEY(&json, "resultType"), "complete");
        json_begin_object(JSON_KEY(&json, "_meta"));
        json_write_raw(JSON_KEY(&json, "io.modelcontextprotocol/serverInfo"), SERVER_INFO);
        json_end_object(&json);
    }
    return json;
}

static struct json_writer begin_error(struct session *session, struct slice id, enum rpc_error code,
                                      const char *text) {
    struct json_writer json = begin_response(session, id);
    json_begin_object(JSON_KEY(&json, "error"));
    json_write_signed(JSON_KEY(&json, "code"), code);
    json_write_string(JSON_KEY(&json, "message"), text);
    return json;
}

static void send_error(struct session *session, struct slice id, enum rpc_error code, const char *text) {
    struct json_writer json = begin_error(session, id, code, text);
    end_response(&json);
}

static bool read_params(struct session *session, struct message *message, const struct field *fields) {
    struct error error;
    bool is_read = fields_read(&message->arena, message->params, fields, false, &error);
    if (!is_read && message->id.length)
        send_error(session, message->id, INVALID_PARAMS, error.text);
    return is_read;
}

static bool is_handshake_version(const char *version) {
    for (size_t i = 0; i < COUNT_OF(handshake_versions); i++)
        if (strcmp(version, handshake_versions[i]) == 0)
            return true;
    return false;
}

static void write_versions(struct json_writer *json) {
    json_begin_array(json);
    json_write_string(json, STATELESS_VERSION);
    for (size_t i = 0; i < COUNT_OF(handshake_versions); i++)
        json_write_string(json, handshake_versions[i]);
    json_end_array(json);
}

static void write_offer(struct json_writer *json) {
    json_write_raw(JSON_KEY(json, "capabilities"), SLICE("{\"tools\":{}}"));
    json_write_string(JSON_KEY(json, "instructions"), INSTRUCTIONS);
}

static void write_cache_hints(struct json_writer *json) {
    json_write_number(JSON_KEY(json, "ttlMs"), CACHE_MS);
    json_write_string(JSON_KEY(json, "cacheScope"), "public");
}

static void initialize(struct session *session, struct message *message) {
    const char *version = "";
    if (!read_params(session, message,
                     (struct field[]){{"protocolVersion", .text = &version, .is_required = true}, {0}}))
        return;
    struct json_writer json = begin_result(session, message->id, false);
    json_write_string(JSON_KEY(&json, "protocolVersion"),
                      is_handshake_version(version) ? version : handshake_versions[0]);
    json_write_raw(JSON_KEY(&json, "serverInfo"), SERVER_INFO);
    write_offer(&json);
    end_response(&json);
}

static void discover(struct session *session, struct message *message) {
    struct json_writer json = begin_result(session, message->id, true);
    write_versions(JSON_KEY(&json, "supportedVersions"));
    write_offer(&json);
    write_cache_hints(&json);
    end_response(&json);
}

static void ping(struct session *session, struct message *message) {
    struct json_writer json = begin_result(session, message->id, message->is_stateless);
    end_response(&json);
}

static void list_tools(struct session *session, struct message *message) {
    struct json_writer json = begin_result(session, message->id, message->is_stateless);
    tools_describe(JSON_KEY(&json, "tools"));
    if (message->is_stateless)
        write_cache_hints(&json);
    end_response(&json);
}

/* Wrong arguments are the tool's error and not the protocol's, so that the model sees them. */
static void call_tool(struct session *session, struct message *message) {
    const char *name = "";
    struct slice arguments = SLICE("{}");
    struct error error;
    const struct field fields[] = {
        {"name", .text = &name, .is_required = true}, {"arguments", .json = &arguments}, {0}};
    if (!read_params(session, message, fields))
        return;
    const struct tool *tool = tools_find(name);
    if (!tool) {
        send_error(session, message->id, INVALID_PARAMS,
                   arena_format(&message->arena, "there is no tool '%.64s'", name));
        return;
    }
    struct call *call = call_new(message->id);
    struct pending *pending = call->context = arena_new(&call->arena, sizeof *pending);
    *pending = (struct pending){.use = {tool}, .is_stateless = message->is_stateless};
    if (tool->prepare(&pending->use, call, arguments, &error)) {
        session_add(session, call);
    } else {
        error_add_context(&error, "wrong arguments for %s", tool->name);
        session_refuse(session, call, error.text);
    }
}

static void cancel(struct session *session, struct message *message) {
    struct slice id = {0};
    read_params(session, message, (struct field[]){{"requestId", .json = &id}, {0}});
    struct call *call = session_call_of(session, id);
    if (!call)
        return;
    ((struct pending *)call->context)->is_withdrawn = true;
    call_cancel(call);
    session_review(session, call);
}

/* False if it has answered with an error. */
static bool take_version(struct session *session, struct message *message) {
    struct slice meta = SLICE("{}");
    const char *version = handshake_versions[0];
    struct error error;
    if (!read_params(session, message, (struct field[]){{"_meta", .json = &meta}, {0}}))
        return false;
    if (!fields_read(&message->arena, meta,
                     (struct field[]){{"io.modelcontextprotocol/protocolVersion", .text = &version}, {0}},
                     false, &error)) {
        send_error(session, message->id, INVALID_PARAMS, error.text);
        return false;
    }
    message->is_stateless = strcmp(version, STATELESS_VERSION) == 0;
    if (message->is_stateless || is_handshake_version(version))
        return true;
    struct json_writer json =
        begin_error(session, message->id, UNSUPPORTED_VERSION, "that protocol version is not supported");
    json_begin_object(JSON_KEY(&json, "data"));
    write_versions(JSON_KEY(&json, "supported"));
    json_write_text(JSON_KEY(&json, "requested"), slice_first(slice_of(version), ID_LIMIT));
    json_end_object(&json);
    end_response(&json);
    return false;
}

static void take_request(struct session *session, struct message *message) {
    static const struct {
        const char *name;
        void (*serve)(struct session *session, struct message *message);
    } methods[] = {
        {"initialize", initialize}, {"server/discover", discover}, {"ping", ping},
        {"tools/list", list_tools}, {"tools/call", call_tool},
    };
    if (session_call_of(session, message->id)) {
        send_error(session, message->id, INVALID_REQUEST, "a call with this id is still running");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(message->method, methods[i].name) == 0) {
            if (take_version(session, message))
                methods[i].serve(session, message);
            return;
        }
    send_error(session, message->id, METHOD_NOT_FOUND,
               arena_format(&message->arena, "there is no method '%.64s'", message->method));
}

static bool is_id(struct slice json) {
    return json.length <= ID_LIMIT &&
           (json.data[0] == '"' || json.data[0] == '-' || ascii_is_digit(json.data[0]));
}

/* A response has no method. We ask nothing, so it is passed over. */
static bool read_message(struct slice json, struct message *message, struct error *error) {
    const char *version = "";
    struct slice outcome = {0};
    const struct field fields[] = {
        {"jsonrpc", .text = &version},        {"method", .text = &message->method},
        {"params", .json = &message->params}, {"result", .json = &outcome},
        {"error", .json = &outcome},          {0},
    };
    struct slice id = {0};
    if (!fields_read(&message->arena, json, (struct field[]){{"id", .json = &id}, {0}}, false, error))
        return false;
    if (id.length && !is_id(id))
        return fail(error, "'id' must be a number or a string, of at most %d bytes", ID_LIMIT);
    message->id = id;
    return fields_read(&message->arena, json, fields, false, error) &&
           (strcmp(version, "2.0") == 0 || fail(error, "'jsonrpc' must be \"2.0\"")) &&
           (message->method || outcome.length || fail(error, "'method' is missing"));
}

static void take_line(struct session *session, struct slice line) {
    struct message message = {.params = SLICE("{}")};
    struct slice json = json_slice_check(line, JSON_LONE_SURROGATES);
    struct error error;
    if (!json.length)
        send_error(session, SLICE(""), PARSE_ERROR, "the line is not JSON");
    else if (!read_message(json, &message, &error))
        send_error(session, message.id, INVALID_REQUEST, error.text);
    else if (message.method && message.id.length)
        take_request(session, &message);
    else if (message.method && strcmp(message.method, "notifications/cancelled") == 0)
        cancel(session, &message);
    arena_free(&message.arena);
}

static void refuse_long_line(struct session *session) {
    send_error(session, SLICE(""), INVALID_REQUEST, "the message is longer than 8 MiB");
}

static void tell_start(struct session *session) {
    if (session->state == SANDBOX_FAILED)
        log_line("%s", session->failure.text);
}

static void tell_progress(struct session *session, struct call *call) {
    tools_follow(&((struct pending *)call->context)->use, call);
}

static void explain_lost_sandbox(const struct session *session, struct buffer *notes) {
    AUTO_CLOSE int door = session->state == SANDBOX_READY ? door_knock(session->sandbox_id) : -1;
    if (session->state != SANDBOX_STARTING && door < 0)
        buffer_append_format(
            notes,
            "The sandbox %s, so no tool of this server can work, and retrying will not help. "
            "Tell the user, who must restart this MCP server.\n",
            session->state == SANDBOX_READY ? "has ended" : "could not be started");
}

static void write_content(struct json_writer *json, struct tool_answer *answer) {
    json_begin_array(json);
    if (answer->picture_type) {
        AUTO_BUFFER struct buffer encoded = {0};
        buffer_append_base64(&encoded, answer->picture);
        json_begin_object(json);
        json_write_string(JSON_KEY(json, "type"), "image");
        json_write_string(JSON_KEY(json, "mimeType"), answer->picture_type);
        json_write_text(JSON_KEY(json, "data"), buffer_slice(&encoded));
        json_end_object(json);
    }
    buffer_append(&answer->text, buffer_slice(&answer->notes));
    if (buffer_length(&answer->text)) {
        json_begin_object(json);
        json_write_string(JSON_KEY(json, "type"), "text");
        json_write_text(JSON_KEY(json, "text"), buffer_slice(&answer->text));
        json_end_object(json);
    }
    json_end_array(json);
}

static void tell_end(struct session *session, struct call *call) {
    struct pending *pending = call->context;
    struct tool_answer answer = {0};
    if (!pending->is_withdrawn) {
        tools_answer(&pending->use, call, &answer);
        if (call->execution.failure)
            explain_lost_sandbox(session, &answer.notes);
        struct json_writer json = begin_result(session, call->id, pending->is_stateless);
        write_content(JSON_KEY(&json, "content"), &answer);
        json_write_boolean(JSON_KEY(&json, "isError"), answer.is_error);
        end_response(&json);
    }
    buffer_free(&answer.text);
    buffer_free(&answer.notes);
    buffer_free(&pending->use.excerpt.kept);
}

static void tell_close(struct session *session, struct slice last_lines) {
    descriptor_write(STDERR_FILENO, last_lines); /* a failure here has nowhere to go */
}

const struct dialect mcp_dialect = {
    .call_limit = CALL_LIMIT,
    .take_line = take_line,
    .refuse_long_line = refuse_long_line,
    .tell_start = tell_start,
    .tell_progress = tell_progress,
    .tell_end = tell_end,
    .tell_close = tell_close,
};
