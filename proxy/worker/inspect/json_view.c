#include "proxy/worker/inspect/json_view.h"

#include "proxy/common/json.h"

static bool is_among(char byte, const char *bytes) {
    while (*bytes && *bytes != byte)
        bytes++;
    return *bytes != 0;
}

static size_t measure_escape(struct slice text) {
    if (text.length >= 2 && is_among(text.data[1], "\"\\/bfnrt"))
        return 2;
    if (text.length < 6 || text.data[1] != 'u')
        return 0;
    for (size_t i = 2; i < 6; i++)
        if (ascii_hex_value(text.data[i]) < 0)
            return 0;
    return 6;
}

static size_t measure_string(struct slice text) {
    for (size_t i = 1, step = 1; step; i += step) {
        while (i < text.length && text.data[i] != '"' && text.data[i] != '\\' && (uint8_t)text.data[i] >= ' ')
            i++;
        if (i == text.length || text.data[i] != '\\')
            return i < text.length && text.data[i] == '"' ? i + 1 : 0;
        step = measure_escape(slice_skip(text, i));
    }
    return 0;
}

static bool take_one_of(struct slice *text, const char *bytes) {
    bool is_there = text->length && is_among(text->data[0], bytes);
    *text = slice_skip(*text, is_there);
    return is_there;
}

static bool take_digits(struct slice *text) {
    size_t count = 0;
    while (count < text->length && ascii_is_digit(text->data[count]))
        count++;
    *text = slice_skip(*text, count);
    return count > 0;
}

static size_t measure_number(struct slice text) {
    struct slice rest = text;
    take_one_of(&rest, "-");
    if (!(take_one_of(&rest, "0") || take_digits(&rest)) || (take_one_of(&rest, ".") && !take_digits(&rest)))
        return 0;
    if (take_one_of(&rest, "eE")) {
        take_one_of(&rest, "+-");
        if (!take_digits(&rest))
            return 0;
    }
    return text.length - rest.length;
}

/* 0 if the text starts with no token. */
static size_t measure_token(struct slice text) {
    static const struct slice literals[] = {SLICE_INIT("true"), SLICE_INIT("false"), SLICE_INIT("null")};
    if (json_view_starts(text, '"'))
        return measure_string(text);
    if (text.length && is_among(text.data[0], "{}[]:,"))
        return 1;
    for (size_t i = 0; i < COUNT_OF(literals); i++)
        if (slice_equals(slice_first(text, literals[i].length), literals[i]))
            return literals[i].length;
    return measure_number(text);
}

struct slice json_view_take_token(struct slice *rest) {
    while (take_one_of(rest, " \t\r\n"))
        continue;
    struct slice token = slice_first(*rest, measure_token(*rest));
    *rest = slice_skip(*rest, token.length);
    return token;
}

static bool take_mark(struct slice *rest, char mark) {
    while (take_one_of(rest, " \t\r\n"))
        continue;
    return take_one_of(rest, (char[]){mark, 0});
}

struct slice json_view(struct slice text) {
    AUTO_BUFFER struct buffer closers = {0};
    struct slice rest = text;
    do {
        bool is_in_object = slice_ends_with(buffer_slice(&closers), SLICE("}"));
        if (is_in_object && !(json_view_starts(json_view_take_token(&rest), '"') && take_mark(&rest, ':')))
            return SLICE("");
        struct slice token = json_view_take_token(&rest);
        if (!token.length || is_among(token.data[0], "}]:,"))
            return SLICE("");
        char closer = token.data[0] == '{' ? '}' : ']';
        if (is_among(token.data[0], "{[") && !take_mark(&rest, closer)) {
            buffer_append_byte(&closers, closer);
            continue;
        }
        while (closers.end && take_mark(&rest, closers.memory[closers.end - 1]))
            closers.end--;
        if (closers.end && !take_mark(&rest, ','))
            return SLICE("");
    } while (closers.end);
    return slice_trim(rest).length ? SLICE("") : slice_trim(text);
}

static struct slice take_value(struct slice *rest) {
    struct slice first = json_view_take_token(rest);
    for (size_t depth = is_among(first.data[0], "{["); depth;) {
        char byte = json_view_take_token(rest).data[0];
        depth += byte == '{' || byte == '[';
        depth -= byte == '}' || byte == ']';
    }
    return (struct slice){first.data, (size_t)(rest->data - first.data)};
}

static bool has_next(struct json_cursor *cursor, char opener, char closer) {
    bool was_begun = cursor->has_begun;
    cursor->has_begun = true;
    return take_mark(&cursor->rest, (char)(was_begun ? ',' : opener)) && !take_mark(&cursor->rest, closer);
}

bool json_view_next_member(struct json_cursor *cursor) {
    if (!has_next(cursor, '{', '}'))
        return false;
    cursor->key = json_view_take_token(&cursor->rest);
    take_mark(&cursor->rest, ':');
    cursor->value = take_value(&cursor->rest);
    return true;
}

bool json_view_next_item(struct json_cursor *cursor) {
    if (!has_next(cursor, '[', ']'))
        return false;
    cursor->value = take_value(&cursor->rest);
    return true;
}

struct slice json_view_text(struct slice value, struct buffer *storage) {
    if (!json_view_starts(value, '"'))
        return (struct slice){0};
    if (!slice_has(value, '\\'))
        return (struct slice){value.data + 1, value.length - 2};
    AUTO_JSON json_t *string = json_read(value, JSON_DECODE_ANY);
    buffer_clear(storage);
    buffer_append(storage, json_text(string));
    return string ? buffer_slice(storage) : (struct slice){0};
}
