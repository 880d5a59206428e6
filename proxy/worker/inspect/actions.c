#include "proxy/worker/inspect/actions.h"

#include "base/url.h"

enum {
    ASKED_LINES_LIMIT = 18000,
    OTHER_LINES_LIMIT = 3000,
    REF_SHOWN_LIMIT = 1024,
};

static void note_cut(struct buffer *out, size_t left) {
    if (left)
        buffer_append_format(out, " [CUT: %zu more bytes are not shown]", left);
}

void quote_word(struct buffer *out, struct slice text, size_t limit) {
    size_t end = buffer_length(out) + limit;
    for (; text.length && buffer_length(out) < end; text = slice_skip(text, 1))
        buffer_append_percent_encoded(out, slice_first(text, 1), URL_PUNCTUATION);
    note_cut(out, text.length);
}

/* A run of spaces could push text to the start of a terminal's next row, where it would look like ours. */
static void append_visibly(struct buffer *out, struct slice text, size_t index) {
    unsigned char byte = (unsigned char)text.data[index];
    if (byte == '\n')
        buffer_append(out, SLICE("\\n"));
    else if (byte < ' ' || byte > '~' || (byte == ' ' && index && text.data[index - 1] == ' '))
        buffer_append_format(out, "\\x%02x", byte);
    else
        buffer_append_byte(out, (char)byte);
}

void quote_text(struct buffer *out, struct slice text, size_t limit) {
    size_t end = buffer_length(out) + limit;
    size_t index = 0;
    buffer_append_byte(out, '"');
    for (; index < text.length && buffer_length(out) < end; index++) {
        if (text.data[index] == '"' || text.data[index] == '\\')
            buffer_append_byte(out, '\\');
        append_visibly(out, text, index);
    }
    buffer_append_byte(out, '"');
    note_cut(out, text.length - index);
}

void quote_json(struct buffer *out, struct slice valid, size_t limit) {
    size_t end = buffer_length(out) + limit;
    size_t index = 0;
    bool is_in_string = false;
    for (bool is_escaped = false; index < valid.length && buffer_length(out) < end; index++) {
        char byte = valid.data[index];
        if (is_in_string || !slice_has(SLICE(" \t\r\n"), byte))
            append_visibly(out, valid, index);
        is_in_string ^= byte == '"' && !is_escaped;
        is_escaped = byte == '\\' && !is_escaped;
    }
    note_cut(out, valid.length - index);
}

bool actions_make_room(struct actions *actions, const struct buffer *lines) {
    bool asks = lines == &actions->asked;
    bool has_room = buffer_length(lines) < (asks ? ASKED_LINES_LIMIT : OTHER_LINES_LIMIT);
    actions->are_too_many |= asks && !has_room;
    return has_room;
}

struct buffer *actions_add(struct actions *actions, bool asks, const char *verb, struct slice name,
                           const char *rest) {
    struct buffer *lines = asks ? &actions->asked : &actions->others;
    actions->count++;
    if (asks && !buffer_length(&actions->headline)) {
        buffer_append_format(&actions->headline, "%s ", verb);
        quote_word(&actions->headline, name, ACTION_NAME_LIMIT);
    }
    if (!actions_make_room(actions, lines)) {
        actions->left_out++;
        return NULL;
    }
    buffer_append_format(lines, "- %s ", verb);
    quote_word(lines, name, REF_SHOWN_LIMIT);
    buffer_append_format(lines, "%s\n", rest);
    return lines;
}

void actions_free(struct actions *actions) {
    buffer_free(&actions->headline);
    buffer_free(&actions->asked);
    buffer_free(&actions->others);
    *actions = (struct actions){0};
}
