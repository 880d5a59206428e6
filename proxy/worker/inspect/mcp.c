/* Judges the calls of tools in an MCP request. */
#include "base/memory.h"
#include "proxy/worker/inspect/inspection.h"

#include <stdlib.h>
#include <string.h>

static bool takes_anything(const string_vector *patterns) {
    vector_each (pattern, patterns)
        if (strcmp(*pattern, "**") == 0)
            return true;
    return false;
}

/* An integer counts as it is written, at any size. Any other number counts by its value, so 5.0 is 5. */
static struct slice scalar_text(struct slice token, struct buffer *storage) {
    if (json_view_starts(token, '"'))
        return json_view_text(token, storage);
    bool is_number = json_view_starts(token, '-') || ascii_is_digit(token.data[0]);
    if (!is_number || !(slice_has(token, '.') || slice_has(token, 'e') || slice_has(token, 'E')))
        return token;
    buffer_append(storage, token);
    double number = strtod(buffer_string(storage), NULL);
    buffer_clear(storage);
    buffer_append_format(storage, "%.15g", number);
    return buffer_slice(storage);
}

static bool scalar_matches(const string_vector *patterns, struct slice token) {
    AUTO_BUFFER struct buffer storage = {0};
    struct slice text = scalar_text(token, &storage);
    vector_each (pattern, patterns)
        if (text.data && pattern_matches_value(*pattern, text))
            return true;
    return false;
}

/* Each item of a list must match, at any depth. No object does. */
static bool value_matches(const string_vector *patterns, struct slice value) {
    for (struct slice token; (token = json_view_take_token(&value)).length;)
        if (token.data[0] == '{' || (!strchr("[,]", token.data[0]) && !scalar_matches(patterns, token)))
            return false;
    return true;
}

static bool is_argument_allowed(const struct mcp_tool *tool, struct slice name, struct slice value) {
    const struct mcp_argument *chosen = NULL;
    vector_each (argument, &tool->arguments)
        if (slice_equals(slice_of(argument->name), name) || (!chosen && strcmp(argument->name, "*") == 0))
            chosen = argument;
    return chosen && (takes_anything(&chosen->patterns) || value_matches(&chosen->patterns, value));
}

/* If not, `refusal` names the one at fault. */
static bool are_arguments_allowed(struct inspection *inspection, const struct mcp_tool *tool,
                                  struct slice arguments, struct buffer *refusal) {
    if (!tool->limits_arguments)
        return true;
    vector_each (argument, &tool->arguments) /* one that is spelt in another case must not fall to "*" */
        inspection_member(inspection, arguments, argument->name);
    AUTO_BUFFER struct buffer storage = {0};
    for (struct json_cursor member = {arguments}; json_view_next_member(&member);) {
        struct slice name = json_view_text(member.key, &storage);
        if (!is_argument_allowed(tool, name, member.value)) {
            buffer_clear(refusal);
            buffer_append_format(refusal, ", by its argument %.*s", SLICE_ARGS(name));
            return false;
        }
    }
    return true;
}

static bool check_tool_call(struct inspection *inspection, struct slice parameters) {
    AUTO_BUFFER struct buffer storage = {0};
    struct slice name = json_view_text(inspection_member(inspection, parameters, "name"), &storage);
    struct slice arguments = inspection_member(inspection, parameters, "arguments");
    if (!slice_is_word(name, "-_./:") ||
        (arguments.length && !json_view_starts(arguments, '{') && !slice_equals(arguments, SLICE("null"))))
        return inspection_doubt(inspection, "a tool call has no plain name, or its arguments are no object");
    AUTO_BUFFER struct buffer refusal = {0};
    vector_each (tool, &inspection->rules->tools)
        if (pattern_matches_name(tool->name, name) &&
            are_arguments_allowed(inspection, tool, arguments, &refusal))
            return true;
    AUTO_FREE char *detail = memory_format("%.*s%s", SLICE_ARGS(name), buffer_string(&refusal));
    return inspection_refuse(inspection, REASON_MCP_TOOL, slice_of(detail));
}

static bool check_call(struct inspection *inspection, struct slice call) {
    AUTO_BUFFER struct buffer storage = {0};
    struct slice value = inspection_member(inspection, call, "method");
    struct slice method = json_view_text(value, &storage);
    if (value.length && !slice_is_word(method, "/_"))
        return inspection_doubt(inspection, "a call's method is not a plain name");
    inspection->may_list_tools |= slice_equals_any_case(method, SLICE("tools/list"));
    return !slice_equals_any_case(method, SLICE("tools/call")) ||
           check_tool_call(inspection, inspection_member(inspection, call, "params"));
}

void inspect_mcp(struct inspection *inspection, struct slice body) {
    inspection->may_list_tools = !body.length; /* a stream that any answer may come on */
    if (body.length)
        inspection_read_calls(inspection, body, check_call);
}
