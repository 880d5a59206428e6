/* Judges the calls of tools in an MCP request. */
#include "base/memory.h"
#include "proxy/worker/inspect/inspection.h"

#include <stdlib.h>
#include <string.h>

enum {
    ARGUMENT_SHOWN_LIMIT = 1000
};

static bool takes_anything(const string_vector *patterns) {
    vector_each (pattern, patterns)
        if (strcmp(*pattern, "**") == 0)
            return true;
    return false;
}

/* Returns the text that patterns are matched against. An integer of any size is matched as it is written. Any
 * other number is matched by its value, so 5.0 matches "5". */
static struct slice scalar_text(struct slice token, struct buffer *storage) {
    if (json_slice_starts(token, '"'))
        return json_slice_text(token, storage);
    bool is_number = json_slice_starts(token, '-') || ascii_is_digit(token.data[0]);
    if (!is_number || !(slice_has(token, '.') || slice_has(token, 'e') || slice_has(token, 'E')))
        return token;
    buffer_append(storage, token);
    double number = strtod(buffer_string(storage), NULL);
    buffer_clear(storage);
    buffer_append_format(storage, "%.15g", number);
    return buffer_slice(storage);
}

static bool scalar_matches(const void *context, struct slice token) {
    const string_vector *patterns = context;
    AUTO_BUFFER struct buffer storage = {0};
    struct slice text = scalar_text(token, &storage);
    vector_each (pattern, patterns)
        if (text.data && pattern_matches_value(*pattern, text))
            return true;
    return false;
}

static bool is_argument_allowed(const struct mcp_tool *tool, struct slice name, struct slice value) {
    const struct mcp_argument *chosen = NULL;
    vector_each (argument, &tool->arguments)
        if (slice_equals(slice_of(argument->name), name) || (!chosen && strcmp(argument->name, "*") == 0))
            chosen = argument;
    return chosen && (takes_anything(&chosen->patterns) ||
                      json_slice_every_scalar(value, scalar_matches, &chosen->patterns));
}

/* Refuses a listed argument that is repeated or in another letter case, which "*" might otherwise allow. */
static void check_spelling(struct inspection *inspection, const struct mcp_tool *tool,
                           struct slice arguments) {
    size_t count = tool->arguments.count;
    if (!count)
        return;
    AUTO_FREE struct wanted_member *members = memory_new(count * sizeof *members);
    for (size_t i = 0; i < count; i++)
        members[i].key = tool->arguments.items[i].name;
    inspection_find_members(arguments, members, count);
    for (size_t i = 0; i < count; i++)
        inspection_member(inspection, &members[i]);
}

/* When it returns false, `refusal` names the argument at fault. */
static bool are_arguments_allowed(struct inspection *inspection, const struct mcp_tool *tool,
                                  struct slice arguments, struct buffer *refusal) {
    if (!tool->limits_arguments)
        return true;
    check_spelling(inspection, tool, arguments);
    AUTO_BUFFER struct buffer storage = {0};
    for (struct json_cursor member = {arguments}; json_cursor_next_member(&member);) {
        struct slice name = json_slice_text(member.key, &storage);
        if (!is_argument_allowed(tool, name, member.value)) {
            buffer_clear(refusal);
            buffer_append_format(refusal, ", by its argument %.*s", SLICE_ARGS(name));
            return false;
        }
    }
    return true;
}

/* An entry that asks does so by the tool's name alone, or an odd argument would get a call past it. The one
 * exception is a call that fits the `arguments` of a twin: an entry of the same name that does not ask. */
static bool entry_asks(struct inspection *inspection, const struct mcp_tool *entry, struct slice name,
                       struct slice arguments) {
    if (!entry->asks || !pattern_matches_name_in_any_case(entry->name, name))
        return false;
    AUTO_BUFFER struct buffer ignored = {0};
    vector_each (twin, &inspection->rules->tools)
        if (!twin->asks && twin->limits_arguments && strcmp(twin->name, entry->name) == 0 &&
            are_arguments_allowed(inspection, twin, arguments, &ignored))
            return false;
    return true;
}

/* Each argument has a line and a limit of its own, so that a long one cannot hide the next. */
static void note_call(struct inspection *inspection, struct slice name, struct slice arguments) {
    bool asks = inspection->asks_about_all;
    vector_each (entry, &inspection->rules->tools)
        asks = asks || entry_asks(inspection, entry, name, arguments);
    struct buffer *lines = actions_add(&inspection->actions, asks, "call the tool", name, "");
    size_t left_out = 0;
    for (struct json_cursor member = {arguments}; lines && json_cursor_next_member(&member);) {
        if (!actions_make_room(&inspection->actions, lines)) {
            left_out++;
            continue;
        }
        buffer_append(lines, SLICE("    "));
        quote_json(lines, member.key, ACTION_NAME_LIMIT);
        buffer_append(lines, SLICE(": "));
        quote_json(lines, member.value, ARGUMENT_SHOWN_LIMIT);
        buffer_append_byte(lines, '\n');
    }
    if (left_out)
        buffer_append_format(lines, "    [CUT: %zu more arguments are not shown]\n", left_out);
}

static bool check_tool_call(struct inspection *inspection, struct slice parameters) {
    struct wanted_member members[] = {{"name"}, {"arguments"}};
    inspection_find_members(parameters, members, COUNT_OF(members));
    AUTO_BUFFER struct buffer storage = {0};
    struct slice name = json_slice_text(inspection_member(inspection, &members[0]), &storage);
    struct slice arguments = inspection_member(inspection, &members[1]);
    if (!slice_is_word(name, "-_./:") ||
        (arguments.length && !json_slice_starts(arguments, '{') && !slice_equals(arguments, SLICE("null"))))
        return inspection_doubt(inspection, "a tool call has no plain name, or its arguments are no object");
    AUTO_BUFFER struct buffer refusal = {0};
    vector_each (tool, &inspection->rules->tools) {
        if (!pattern_matches_name(tool->name, name) ||
            !are_arguments_allowed(inspection, tool, arguments, &refusal))
            continue;
        if (inspection_may_ask(inspection))
            note_call(inspection, name, arguments);
        return true;
    }
    AUTO_FREE char *detail = memory_format("%.*s%s", SLICE_ARGS(name), buffer_string(&refusal));
    return inspection_refuse(inspection, REASON_MCP_TOOL, slice_of(detail));
}

static bool check_call(struct inspection *inspection, struct slice call) {
    struct wanted_member members[] = {{"method"}, {"params"}};
    inspection_find_members(call, members, COUNT_OF(members));
    AUTO_BUFFER struct buffer storage = {0};
    struct slice value = inspection_member(inspection, &members[0]);
    struct slice method = json_slice_text(value, &storage);
    if (value.length && !slice_is_word(method, "/_"))
        return inspection_doubt(inspection, "a call's method is not a plain name");
    inspection->may_list_tools |= slice_equals_any_case(method, SLICE("tools/list"));
    return !slice_equals_any_case(method, SLICE("tools/call")) ||
           check_tool_call(inspection, inspection_member(inspection, &members[1]));
}

void inspect_mcp(struct inspection *inspection, struct slice body) {
    /* A request with no body opens an event stream, on which the server may answer any call. */
    inspection->may_list_tools = !body.length;
    if (body.length)
        inspection_read_calls(inspection, body, check_call);
}
