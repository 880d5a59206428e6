#include "netpolicy/mcp/tools.h"

#include "base/json_slice.h"
#include "base/system.h"
#include "netpolicy/session/advice.h"
#include "netpolicy/session/fields.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

/* Models write for bash, which an image may lack and sandbox.commands may forbid. */
#define BEST_SHELL "bash -c : 2>/dev/null && exec bash -c -- \"$1\"; exec sh -c -- \"$1\""
#define PATH_PROPERTY                                                                                 \
    "\"path\":{\"type\":\"string\",\"description\":\"Absolute, or relative to the sandbox's working " \
    "folder\"}"

enum {
    DEFAULT_SECONDS = 50, /* many clients give up after 60, and the model would then see no output */
    MOST_SECONDS = 3600,
    COMMAND_LIMIT = 128 * 1024 - 1, /* the kernel's, for one argument */
    OUTPUT_LIMIT = 16 * 1024,
};

static void set_command(struct call *call, const char *const *words) {
    string_vector copy = {0};
    do
        vector_push(&call->arena, &copy, *words);
    while (*words++);
    call->request.command = copy.items;
    call->request.timeout_ms = (uint64_t)DEFAULT_SECONDS * SECONDS;
    call->output_cap = OUTPUT_LIMIT;
}

static bool check_path(const char *path, struct error *error) {
    if (path && path[0] == '~' && (!path[1] || path[1] == '/'))
        return fail(error, "'~' is not expanded in a path; give the full path, which `echo ~` shows");
    return !path || strlen(path) < PATH_MAX || fail(error, "a path must be shorter than %d bytes", PATH_MAX);
}

static void end_line(struct buffer *text) {
    if (buffer_length(text) && !slice_ends_with(buffer_slice(text), SLICE("\n")))
        buffer_append_byte(text, '\n');
}

static bool prepare_run(struct tool_use *use, struct call *call, struct slice arguments,
                        struct error *error) {
    const char *command = "";
    const char *input = "";
    uint64_t seconds = DEFAULT_SECONDS;
    const struct field fields[] = {
        {"command", .text = &command, .is_required = true},
        {"cwd", .text = &call->request.working_directory},
        {"timeout_seconds", .number = &seconds, .least = 1, .most = MOST_SECONDS},
        {"input", .text = &input},
        {0},
    };
    if (!fields_read(&call->arena, arguments, fields, true, error) ||
        !check_path(call->request.working_directory, error))
        return false;
    if (strlen(command) > COMMAND_LIMIT)
        return fail(error,
                    "'command' must be shorter than 128 KiB; pass long text as 'input', or write a file");
    set_command(call, (const char *[]){"sh", "-c", BEST_SHELL, "sh", command, NULL});
    call->request.timeout_ms = seconds * SECONDS;
    buffer_append(&call->input, slice_of(input));
    return true;
}

static void answer_run(const struct tool_use *use, const struct call *call, struct tool_answer *answer) {
    const struct result *result = &call->execution.result;
    buffer_append(&answer->text, buffer_slice(&result->output[STDOUT_FILENO]));
    if (buffer_length(&result->output[STDERR_FILENO])) {
        end_line(&answer->text);
        buffer_append(&answer->text, SLICE("[standard error]\n"));
        buffer_append(&answer->text, buffer_slice(&result->output[STDERR_FILENO]));
    }
    if (result->is_truncated)
        buffer_append_format(&answer->notes,
                             "[The command wrote %" PRIu64
                             " bytes, and the middle was dropped. To see it all, "
                             "send the output to a file and read that in parts.]\n",
                             call->streams.received[STDOUT_FILENO] + call->streams.received[STDERR_FILENO]);
    if (result->has_timed_out && !call->execution.failure)
        buffer_append_format(&answer->notes,
                             "[The command was ended after %" PRIu64
                             " s. Give a larger timeout_seconds, or run "
                             "it in the background with its output in a file.]\n",
                             call->request.timeout_ms / SECONDS);
    if (!call->execution.failure)
        buffer_append_format(&answer->notes, "[exit code %d]\n", result->exit_code);
}

static bool prepare_excerpt(struct call *call, const char *builtin, const char *path, struct error *error) {
    set_command(call, (const char *[]){builtin, path, NULL});
    call->is_raw = true;
    return check_path(path, error);
}

static bool prepare_read(struct tool_use *use, struct call *call, struct slice arguments,
                         struct error *error) {
    struct excerpt *excerpt = &use->excerpt;
    const char *path = "";
    *excerpt = (struct excerpt){.first_line = 1, .line_count = INT64_MAX};
    const struct field fields[] = {
        {"path", .text = &path, .is_required = true},
        {"first_line", .number = &excerpt->first_line, .least = 1, .most = INT64_MAX},
        {"line_count", .number = &excerpt->line_count, .least = 1, .most = INT64_MAX},
        {"first_byte", .number = &excerpt->first_byte, .most = INT64_MAX},
        {0},
    };
    return fields_read(&call->arena, arguments, fields, true, error) &&
           prepare_excerpt(call, "netpolicy:read", path, error);
}

static void answer_read(const struct tool_use *use, const struct call *call, struct tool_answer *answer) {
    if ((answer->picture_type = excerpt_picture_type(&use->excerpt)))
        answer->picture = buffer_slice(&use->excerpt.kept);
    else
        excerpt_show(&use->excerpt, &answer->text, &answer->notes);
}

static bool prepare_write(struct tool_use *use, struct call *call, struct slice arguments,
                          struct error *error) {
    const char *path = "";
    const char *content = "";
    const struct field fields[] = {
        {"path", .text = &path, .is_required = true},
        {"content", .text = &content, .is_required = true},
        {0},
    };
    if (!fields_read(&call->arena, arguments, fields, true, error))
        return false;
    use->input_size = strlen(content);
    buffer_append(&call->input, slice_of(content));
    const char *size = arena_format(&call->arena, "%" PRIu64, use->input_size);
    set_command(call, (const char *[]){"netpolicy:write", path, "", size, NULL});
    return check_path(path, error);
}

static void answer_write(const struct tool_use *use, const struct call *call, struct tool_answer *answer) {
    buffer_append_format(&answer->text, "Wrote %" PRIu64 " bytes.\n", use->input_size);
}

static bool prepare_list(struct tool_use *use, struct call *call, struct slice arguments,
                         struct error *error) {
    const char *path = ".";
    return fields_read(&call->arena, arguments, (struct field[]){{"path", .text = &path}, {0}}, true,
                       error) &&
           prepare_excerpt(call, "netpolicy:list", path, error);
}

/* A name keeps its quotes and escapes, so that it cannot pass for further entries. */
static void show_entry(struct slice json, struct buffer *text) {
    AUTO_ARENA struct arena arena = {0};
    struct slice name = {0};
    struct slice size = {0};
    const char *type = "";
    const struct field fields[] = {
        {"name", .json = &name}, {"type", .text = &type}, {"size", .json = &size}, {0}};
    if (!fields_read(&arena, json, fields, false, &(struct error){0}))
        return;
    buffer_append_format(text, "%s %.*s", type, SLICE_ARGS(name));
    if (strcmp(type, "file") == 0)
        buffer_append_format(text, " %.*s", SLICE_ARGS(size));
    buffer_append_byte(text, '\n');
}

/* The array may be cut short, so its items are taken as far as they are whole. */
static void answer_list(const struct tool_use *use, const struct call *call, struct tool_answer *answer) {
    struct slice json = slice_first(buffer_slice(&use->excerpt.kept), EXCERPT_TEXT_LIMIT);
    AUTO_JSON_READER struct json_reader reader = {.depth_limit = 2, .skips_text = true};
    struct slice rest = json;
    size_t start = 0;
    for (struct json_token token; json_reader_next_within(&reader, 1, &rest, false, &token);) {
        if (token.kind == JSON_TOKEN_BEGIN_OBJECT)
            start = token.start;
        if (token.kind == JSON_TOKEN_END_OBJECT && token.depth == 1)
            show_entry(slice_skip(slice_first(json, token.end), start), &answer->text);
    }
    if (use->excerpt.is_full)
        buffer_append(&answer->notes, SLICE("[The folder has more entries. Use a command such as find or ls "
                                            "with a pattern.]\n"));
    else if (!buffer_length(&answer->text))
        buffer_append(&answer->notes, SLICE("[The folder is empty.]\n"));
}

static const struct tool tools[] = {
    {"run_command", "Run a command in the sandbox",
     "Runs a shell command in an isolated Linux sandbox, with bash if it has that and otherwise sh. Files "
     "and "
     "background processes last between calls; variables and the current folder do not. Send a background "
     "process's output to a file. The network reaches only what the user's policy allows, and the result "
     "says "
     "what was refused. Returns the first and last 8 KiB of each output, and the exit code.",
     "\"command\":{\"type\":\"string\"},"
     "\"cwd\":{\"type\":\"string\",\"description\":\"The folder to run in; by default the working folder\"},"
     "\"timeout_seconds\":{\"type\":\"integer\",\"minimum\":1,\"maximum\":3600,\"default\":50},"
     "\"input\":{\"type\":\"string\",\"description\":\"Standard input; empty by default\"}",
     "\"command\"", .reaches_network = true, .prepare = prepare_run, .answer = answer_run},
    {"read_file", "Read a file in the sandbox",
     "Reads a file in the sandbox. Returns up to 32 KiB of text, and says how to continue if there is more. "
     "A "
     "PNG, JPEG, GIF or WebP file is returned as a picture, and the start of another binary file in hex.",
     PATH_PROPERTY ",\"first_line\":{\"type\":\"integer\",\"minimum\":1,\"default\":1},"
                   "\"line_count\":{\"type\":\"integer\",\"minimum\":1},"
                   "\"first_byte\":{\"type\":\"integer\",\"minimum\":0,\"description\":\"Skips so many bytes "
                   "first; for very long lines and binary files\"}",
     "\"path\"", .is_read_only = true, .is_idempotent = true, .prepare = prepare_read, .answer = answer_read},
    {"write_file", "Write a file in the sandbox",
     "Creates or replaces a text file in the sandbox, and makes the folders above it. For binary content, "
     "run "
     "`base64 -d > FILE` with input.",
     PATH_PROPERTY ",\"content\":{\"type\":\"string\"}", "\"path\",\"content\"", .is_idempotent = true,
     .prepare = prepare_write, .answer = answer_write},
    {"list_folder", "List a folder in the sandbox",
     "Lists a folder in the sandbox, by default the working folder. Each line has a type, a quoted name, and "
     "for a file its size in bytes.",
     PATH_PROPERTY, "", .is_read_only = true, .is_idempotent = true, .prepare = prepare_list,
     .answer = answer_list},
};

const struct tool *tools_find(const char *name) {
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (strcmp(name, tools[i].name) == 0)
            return &tools[i];
    return NULL;
}

static void describe(struct json_writer *json, const struct tool *tool) {
    AUTO_FREE char *schema = memory_format(
        "{\"type\":\"object\",\"properties\":{%s},\"required\":[%s],\"additionalProperties\":false}",
        tool->properties, tool->required);
    json_begin_object(json);
    json_write_string(JSON_KEY(json, "name"), tool->name);
    json_write_string(JSON_KEY(json, "title"), tool->title);
    json_write_string(JSON_KEY(json, "description"), tool->description);
    json_write_raw(JSON_KEY(json, "inputSchema"), slice_of(schema));
    json_begin_object(JSON_KEY(json, "annotations"));
    json_write_boolean(JSON_KEY(json, "readOnlyHint"), tool->is_read_only);
    json_write_boolean(JSON_KEY(json, "destructiveHint"), !tool->is_read_only);
    json_write_boolean(JSON_KEY(json, "idempotentHint"), tool->is_idempotent);
    json_write_boolean(JSON_KEY(json, "openWorldHint"), tool->reaches_network);
    json_end_object(json);
    json_end_object(json);
}

void tools_describe(struct json_writer *json) {
    json_begin_array(json);
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        describe(json, &tools[i]);
    json_end_array(json);
}

void tools_follow(struct tool_use *use, struct call *call) {
    struct buffer *output = &call->streams.captured[STDOUT_FILENO];
    if (!call->is_raw)
        return;
    excerpt_add(&use->excerpt, buffer_slice(output));
    buffer_clear(output);
    if (use->excerpt.is_full)
        call_cancel(call);
}

void tools_answer(struct tool_use *use, const struct call *call, struct tool_answer *answer) {
    const struct execution *execution = &call->execution;
    if (call->is_raw)
        excerpt_add(&use->excerpt, buffer_slice(&execution->result.output[STDOUT_FILENO]));
    answer->is_error = execution->result.exit_code && !use->excerpt.is_full;
    if (!answer->is_error || use->tool->answer == answer_run)
        use->tool->answer(use, call, answer);
    else if (execution->result.has_timed_out)
        buffer_append(&answer->notes, SLICE("[It took too long, and was ended.]\n"));
    else
        buffer_append(&answer->text, buffer_slice(&execution->result.output[STDERR_FILENO]));
    buffer_append(&answer->notes, buffer_slice(&execution->lines));
    advice_append(execution, &answer->notes);
    if (buffer_length(&answer->notes))
        end_line(&answer->text);
}
