/* Takes the tools that a rule does not allow out of an MCP server's lists, in a JSON reply or an event
 * stream. If a message may list tools and cannot be read, none of it is passed on. */
#include "base/json_slice.h"
#include "proxy/worker/filters/openers.h"

#include <stdlib.h>

#define BYTE_ORDER_MARK SLICE("\xef\xbb\xbf")

enum {
    MESSAGE_LIMIT = 16 * 1024 * 1024
};

struct mcp_filter {
    struct filter filter;
    bool is_event_stream;
    struct buffer pending; /* the start of a message */
    size_t scanned;        /* of `pending`, for the end of an event */
};

/* True if a client, however lenient, could find the key "tools": in any letter case, with escapes, or in
 * UTF-16. This is a plain search because it must also judge text that the JSON reader refuses. */
static bool mentions_tools(struct slice text) {
    const struct slice key = SLICE("\"tools\"");
    size_t matched = 0;
    for (size_t i = 0; i < text.length && matched < key.length; i++) {
        char byte = text.data[i];
        struct slice escape = slice_skip(text, i);
        if (matched && slice_take_prefix_any_case(&escape, SLICE("\\u00")) && escape.length >= 2 &&
            ascii_hex_value(escape.data[0]) >= 0 && ascii_hex_value(escape.data[1]) >= 0) {
            byte = (char)(ascii_hex_value(escape.data[0]) * 16 + ascii_hex_value(escape.data[1]));
            i += 5;
        }
        if (byte)
            matched = ascii_lower(byte) == key.data[matched] ? matched + 1 : byte == '"';
    }
    return matched == key.length;
}

/* Finds each member with this name in any letter case. Clients differ on letter case, and on which of two
 * members with one key they take, so all of them are filtered. */
static bool next_named(struct json_cursor *member, struct slice name) {
    AUTO_BUFFER struct buffer storage = {0};
    while (json_cursor_next_member(member))
        if (slice_equals_any_case(json_slice_text(member->key, &storage), name))
            return true;
    return false;
}

static bool is_allowed_name(const struct body_rules *rules, struct slice name) {
    vector_each (tool, &rules->tools)
        if (name.data && pattern_matches_name(tool->name, name))
            return true;
    return false;
}

static bool is_allowed(const struct body_rules *rules, struct slice tool) {
    AUTO_BUFFER struct buffer storage = {0};
    bool has_name = false;
    for (struct json_cursor name = {tool}; next_named(&name, SLICE("name"));) {
        if (!is_allowed_name(rules, json_slice_text(name.value, &storage)))
            return false;
        has_name |= slice_equals(json_slice_text(name.key, &storage), SLICE("name"));
    }
    return has_name;
}

struct edit {
    const struct body_rules *rules;
    struct slice rest; /* what has not been copied or cut yet */
    struct buffer *out;
};

static void cut(struct edit *edit, const char *start, const char *end) {
    buffer_append(edit->out, slice_first(edit->rest, (size_t)(start - edit->rest.data)));
    edit->rest = slice_skip(edit->rest, (size_t)(end - edit->rest.data));
}

/* Cuts each tool that is not allowed, with the comma before it. If the list's first tool is cut, so is the
 * comma before the first tool that is kept. */
static void cut_tools(struct edit *edit, struct slice list) {
    const char *previous_end = NULL;
    bool has_kept = false;
    for (struct json_cursor tool = {list}; json_cursor_next_item(&tool); previous_end = tool.rest.data) {
        const char *start = previous_end ? previous_end : tool.value.data;
        bool is_kept = is_allowed(edit->rules, tool.value);
        if (!is_kept || (!has_kept && previous_end))
            cut(edit, start, is_kept ? tool.value.data : tool.rest.data);
        has_kept |= is_kept;
    }
}

static bool filter_message(struct edit *edit, struct slice message) {
    for (struct json_cursor result = {message}; next_named(&result, SLICE("result"));) {
        for (struct json_cursor tools = {result.value}; next_named(&tools, SLICE("tools"));) {
            if (json_slice_starts(tools.value, '{'))
                return false;
            cut_tools(edit, tools.value);
        }
    }
    return true;
}

/* The next two functions append the filtered text to `out`, or nothing if the text can stay as it is. They
 * return false if it cannot be read. */

static bool filter_json(const struct body_rules *rules, struct slice text, struct buffer *out) {
    if (!mentions_tools(text))
        return true;
    struct edit edit = {.rules = rules, .rest = text, .out = out};
    slice_take_prefix(&text, BYTE_ORDER_MARK);
    struct slice root = json_slice_check(text, JSON_LONE_SURROGATES | JSON_ANY_BYTES);
    bool is_read = root.length && filter_message(&edit, root);
    for (struct json_cursor message = {root}; is_read && json_cursor_next_item(&message);)
        is_read = filter_message(&edit, message.value);
    if (buffer_length(out))
        buffer_append(out, edit.rest);
    return is_read;
}

static bool filter_event(const struct body_rules *rules, struct slice event, struct buffer *out) {
    AUTO_BUFFER struct buffer data = {0};
    AUTO_BUFFER struct buffer fields = {0};
    AUTO_BUFFER struct buffer filtered = {0};
    struct slice ending = SLICE("");
    slice_take_prefix(&event, BYTE_ORDER_MARK);
    const char *end = event.data + event.length;
    for (struct slice line; (line = slice_take_word(&event, "\r\n")).length;) {
        ending = (struct slice){line.data + line.length, (size_t)(end - line.data) - line.length};
        bool is_data = slice_take_prefix(&line, SLICE("data:"));
        buffer_append(is_data ? &data : &fields, line);
        buffer_append_byte(is_data ? &data : &fields, '\n');
    }
    if (mentions_tools(buffer_slice(&fields)) || !filter_json(rules, buffer_slice(&data), &filtered))
        return false;
    if (!buffer_length(&filtered))
        return true;
    if (slice_equals(slice_first(buffer_slice(&fields), BYTE_ORDER_MARK.length), BYTE_ORDER_MARK))
        return false; /* moved to the start of the stream, the line would lose its mark and change meaning */
    buffer_append(out, buffer_slice(&fields));
    buffer_append(out, SLICE("data:"));
    for (struct slice rest = buffer_slice(&filtered); rest.length;)
        buffer_append(out, slice_take_until(&rest, '\n')); /* JSON needs no line ends between tokens */
    buffer_append(out, ending);
    return true;
}

/* Returns the length of the first event, or 0 until the blank line that ends it has come. A line ends with
 * CR, LF or both. The LF that may follow the last CR is not waited for, and passes as an empty event. */
static size_t measure_event(struct slice text, size_t *scanned) {
    while (*scanned < text.length) {
        size_t at = (*scanned)++;
        char byte = text.data[at];
        if ((byte == '\r' || byte == '\n') &&
            (!at || text.data[at - 1] == '\n' || text.data[at - 1] == byte)) {
            *scanned = 0;
            return at + 1;
        }
    }
    return 0;
}

static const char *pass_messages(struct mcp_filter *mcp, bool ends_message) {
    const struct body_rules *rules = mcp->filter.chain->options.listed_tools; /* a reload may remove them */
    while (buffer_length(&mcp->pending)) {
        struct slice text = buffer_slice(&mcp->pending);
        size_t size = mcp->is_event_stream ? measure_event(text, &mcp->scanned) : 0;
        text = size ? slice_first(text, size) : text;
        if (text.length > MESSAGE_LIMIT)
            return "an MCP message is over 16 MiB";
        if (!size && !ends_message)
            return NULL;
        AUTO_BUFFER struct buffer changed = {0};
        if (rules && !(mcp->is_event_stream ? filter_event : filter_json)(rules, text, &changed))
            return "an MCP message that may list tools cannot be read";
        filter_pass(&mcp->filter, buffer_length(&changed) ? buffer_slice(&changed) : text, false);
        buffer_consume(&mcp->pending, text.length);
    }
    return NULL;
}

static size_t filter_tools(struct filter *filter, struct slice data, bool ends_message) {
    struct mcp_filter *mcp = (struct mcp_filter *)filter;
    buffer_append(&mcp->pending, data);
    filter_fail(filter, pass_messages(mcp, ends_message));
    buffer_free_if_empty(&mcp->pending);
    share_hold(filter->chain->share, buffer_length(&mcp->pending));
    if (ends_message)
        filter_pass(filter, SLICE(""), true);
    return data.length;
}

static void finish(struct filter *filter) {
    filter_tools(filter, SLICE(""), true);
}

static void free_filter(struct filter *filter) {
    buffer_free(&((struct mcp_filter *)filter)->pending);
    free(filter);
}

const char *mcp_filter_open(struct filter_chain *chain, struct message *head) {
    static const struct filter_type type = {.write = filter_tools, .finish = finish, .free = free_filter};
    if (!chain->options.listed_tools || !head->has_body || head->opens_tunnel)
        return NULL;
    if (head->status == 206 || message_is_grpc(head))
        return "it may list tools, and is a range or gRPC";
    struct slice content_type = message_content_type(head);
    struct mcp_filter *mcp = filter_new(chain, &type, sizeof *mcp);
    mcp->is_event_stream = slice_take_prefix_any_case(&content_type, SLICE("text/event-stream"));
    chain->rewrites_body = true;
    return NULL;
}
