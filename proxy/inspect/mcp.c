#include "proxy/inspect/mcp.h"

#include "base/memory.h"
#include "proxy/http/http1_head.h"
#include "proxy/inspect/inspection.h"
#include "proxy/json.h"

#include <string.h>

enum {
    MESSAGE_LIMIT = 16 * 1024 * 1024
};

/* Requests. */

static bool takes_anything(const string_vector *patterns) {
    vector_each (pattern, patterns)
        if (strcmp(*pattern, "**") == 0)
            return true;
    return false;
}

static bool value_matches(const string_vector *patterns, const json_t *value) {
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!value_matches(patterns, json_array_get(value, i)))
            return false;
    if (json_is_array(value) || json_is_object(value))
        return json_is_array(value);
    AUTO_BUFFER struct buffer text = {0};
    if (json_is_number(value))
        buffer_append_format(&text, "%.15g", json_number_value(value));
    else if (!json_is_string(value))
        json_append(&text, value);
    vector_each (pattern, patterns)
        if (pattern_matches_value(*pattern, json_is_string(value) ? json_text(value) : buffer_slice(&text)))
            return true;
    return false;
}

static bool is_argument_allowed(const struct mcp_tool *tool, void *member) {
    const char *name = json_object_iter_key(member);
    const struct mcp_argument *chosen = NULL;
    vector_each (argument, &tool->arguments)
        if (strcmp(argument->name, name) == 0 || (!chosen && strcmp(argument->name, "*") == 0))
            chosen = argument;
    return chosen && (takes_anything(&chosen->patterns) ||
                      value_matches(&chosen->patterns, json_object_iter_value(member)));
}

/* NULL if there is none. */
static const char *find_refused_argument(struct inspection *inspection, const struct mcp_tool *tool,
                                         json_t *arguments) {
    if (!tool->limits_arguments)
        return NULL;
    vector_each (argument, &tool->arguments) /* one that is spelt in another case must not fall to "*" */
        inspection_member(inspection, arguments, argument->name);
    for (void *member = json_object_iter(arguments); member;
         member = json_object_iter_next(arguments, member))
        if (!is_argument_allowed(tool, member))
            return json_object_iter_key(member);
    return NULL;
}

static bool check_tool_call(struct inspection *inspection, json_t *parameters) {
    struct slice name = json_text(inspection_member(inspection, parameters, "name"));
    json_t *arguments = inspection_member(inspection, parameters, "arguments");
    if (!slice_is_word(name, "-_./:") ||
        (arguments && !json_is_object(arguments) && !json_is_null(arguments)))
        return inspection_doubt(inspection, "a tool call has no plain name, or its arguments are no object");
    const char *refused = NULL;
    vector_each (tool, &inspection->rules->tools)
        if (pattern_matches_name(tool->name, name) &&
            !(refused = find_refused_argument(inspection, tool, arguments)))
            return true;
    AUTO_FREE char *detail = memory_format("%.*s%s%s", SLICE_ARGS(name), refused ? ", by its argument " : "",
                                           refused ? refused : "");
    return inspection_refuse(inspection, REASON_MCP_TOOL, slice_of(detail));
}

static bool check_call(struct inspection *inspection, json_t *call) {
    const json_t *method = inspection_member(inspection, call, "method");
    if (method && !slice_is_word(json_text(method), "/_"))
        return inspection_doubt(inspection, "a call's method is not a plain name");
    inspection->may_list_tools |= slice_equals_any_case(json_text(method), SLICE("tools/list"));
    return !slice_equals_any_case(json_text(method), SLICE("tools/call")) ||
           check_tool_call(inspection, inspection_member(inspection, call, "params"));
}

void inspect_mcp(struct inspection *inspection, struct slice body) {
    inspection->may_list_tools = !body.length; /* a stream that any answer may come on */
    if (body.length)
        inspection_read_calls(inspection, body, check_call);
}

/* Replies. */

static bool has_tool(const struct body_rules *rules, struct slice name) {
    vector_each (tool, &rules->tools)
        if (pattern_matches_name(tool->name, name))
            return true;
    return false;
}

static bool remove_tools(const struct body_rules *rules, json_t *message) {
    json_t *result = json_object_get(message, "result");
    const json_t *tools = json_object_get(result, "tools");
    AUTO_JSON json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(tools); i++)
        if (has_tool(rules, json_text(json_object_get(json_array_get(tools, i), "name"))))
            json_array_append(kept, json_array_get(tools, i));
    return json_array_size(kept) < json_array_size(tools) && json_object_set(result, "tools", kept) == 0;
}

/* False, with nothing appended, if the text can stay as it is. */
static bool append_filtered(const struct body_rules *rules, struct slice text, struct buffer *out) {
    bool may_list = rules && text.length &&
                    memmem(text.data, text.length, "\"tools\"", strlen("\"tools\"")) &&
                    !json_has_too_many_values(text);
    if (!may_list)
        return false;
    AUTO_JSON json_t *root = json_read(text, JSON_ALLOW_NUL);
    bool is_changed = root && remove_tools(rules, root);
    for (size_t i = 0; i < json_array_size(root); i++)
        is_changed |= remove_tools(rules, json_array_get(root, i));
    if (is_changed)
        json_append(out, root);
    return is_changed;
}

static bool append_filtered_event(const struct body_rules *rules, struct slice event, struct buffer *out) {
    AUTO_BUFFER struct buffer data = {0};
    while (event.length) {
        struct slice line = slice_take_until(&event, '\n');
        struct buffer *kept = slice_take_prefix(&line, SLICE("data:")) ? &data : out;
        buffer_append(kept, line);
        buffer_append(kept, slice_trim(line).length ? SLICE("\n") : SLICE(""));
    }
    out->end -= slice_ends_with(buffer_slice(out), SLICE("\r"));
    buffer_append(out, SLICE("data: "));
    bool is_changed = append_filtered(rules, buffer_slice(&data), out);
    buffer_append(out, SLICE("\n\n"));
    return is_changed;
}

const char *tool_filter_feed(struct tool_filter *filter, const struct body_rules *rules, struct slice data,
                             bool is_last, mask_sink *sink, void *context) {
    buffer_append(&filter->pending, data);
    while (buffer_length(&filter->pending)) {
        struct slice text = buffer_slice(&filter->pending);
        size_t size = filter->is_event_stream ? http1_measure_head(text, &filter->scanned)
                                              : 0; /* both end with a blank line */
        if (!size && !is_last)
            return text.length > MESSAGE_LIMIT ? "an MCP message is over 16 MiB" : NULL;
        text = size ? slice_first(text, size) : text;
        AUTO_BUFFER struct buffer changed = {0};
        bool is_changed =
            (filter->is_event_stream ? append_filtered_event : append_filtered)(rules, text, &changed);
        sink(context, is_changed ? buffer_slice(&changed) : text);
        buffer_consume(&filter->pending, text.length);
    }
    buffer_free(&filter->pending);
    return NULL;
}
