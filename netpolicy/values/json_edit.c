#include "netpolicy/values/json_edit.h"

#include "base/json_writer.h"

#define SPACES " \t\r\n"

static const char *end_of(struct slice text) {
    return text.data + text.length;
}

static const char *splice(struct arena *arena, const char *text, const char *start, const char *end,
                          const char *replacement) {
    return arena_format(arena, "%.*s%s%s", (int)(start - text), text, replacement, end);
}

struct slice json_edit_top(const char *text, struct error *error) {
    struct slice whole = slice_of(text);
    slice_take_prefix(&whole, SLICE("\xef\xbb\xbf"));
    AUTO_JSON_READER struct json_reader reader = {
        .depth_limit = SIZE_MAX, .leniency = JSON_LONE_SURROGATES | JSON_ANY_BYTES, .skips_text = true};
    struct slice rest = whole;
    const char *read = whole.data;
    for (struct json_token token; json_reader_next(&reader, &rest, true, &token);)
        read = whole.data + token.end;
    if (!reader.problem && json_slice_starts(slice_trim(whole), '{'))
        return slice_trim(whole);
    const char *gap = read;
    read += strspn(read, SPACES ",:");
    if (!reader.problem) {
        read = slice_trim(whole).data;
        error_set(error, "this is not a JSON object");
    } else if (*read == '/' || *read == '#') {
        error_set(error, "this is not JSON: it has a comment");
    } else if ((*read == '}' || *read == ']') && gap[strspn(gap, SPACES)] == ',') {
        read = gap + strspn(gap, SPACES);
        error_set(error, "this is not JSON: a comma has nothing after it");
    } else {
        error_set(error, "this is not JSON: %s", reader.problem);
    }
    error->line = 1;
    for (; text < read; text++)
        error->line += *text == '\n';
    return SLICE("");
}

static bool has_key(const struct json_cursor *member, const char *key) {
    AUTO_BUFFER struct buffer storage = {0};
    return slice_equals(json_slice_text(member->key, &storage), slice_of(key));
}

struct slice json_edit_get(struct slice object, const char *key) {
    struct slice value = SLICE("");
    for (struct json_cursor member = {object}; json_cursor_next_member(&member);)
        value = has_key(&member, key) ? member.value : value;
    return value;
}

size_t json_edit_count(struct slice object, const char *key) {
    size_t count = 0;
    for (struct json_cursor member = {object}; json_cursor_next_member(&member);)
        count += !key || has_key(&member, key);
    return count;
}

/* The spaces that start the line on which `place` is. */
static struct slice indent_at(const char *text, const char *place) {
    const char *line_end = memrchr(text, '\n', (size_t)(place - text));
    const char *line = line_end ? line_end + 1 : text;
    return (struct slice){line, strspn(line, " \t")};
}

const char *json_edit_put(struct arena *arena, const char *text, struct slice object, const char *key,
                          const char *value) {
    struct slice old = json_edit_get(object, key);
    if (old.length)
        return splice(arena, text, old.data, end_of(old), value);
    AUTO_BUFFER struct buffer member = {0};
    json_write_raw(json_write_key(&(struct json_writer){&member, .is_spaced = true}, slice_of(key)),
                   slice_of(value));
    const char *line_end = strstr(text, "\r\n") ? "\r\n" : "\n";
    struct json_cursor last = {0};
    for (struct json_cursor cursor = {object}; json_cursor_next_member(&cursor);)
        last = cursor;
    if (!last.value.length) {
        struct slice indent = indent_at(text, object.data);
        struct slice step = indent.length ? indent : SLICE("  ");
        return splice(arena, text, object.data, end_of(object),
                      arena_format(arena, "{%s%.*s%.*s%s%s%.*s}", line_end, SLICE_ARGS(indent),
                                   SLICE_ARGS(step), buffer_string(&member), line_end, SLICE_ARGS(indent)));
    }
    struct slice indent = indent_at(text, last.key.data);
    const char *gap =
        end_of(indent) == last.key.data ? arena_format(arena, "%s%.*s", line_end, SLICE_ARGS(indent)) : " ";
    return splice(arena, text, end_of(last.value), end_of(last.value),
                  arena_format(arena, ",%s%s", gap, buffer_string(&member)));
}

const char *json_edit_remove(struct arena *arena, const char *text, struct slice object, const char *key) {
    const char *previous_end = NULL;
    for (struct json_cursor member = {object}; json_cursor_next_member(&member);
         previous_end = end_of(member.value)) {
        if (!has_key(&member, key))
            continue;
        if (previous_end)
            return splice(arena, text, previous_end, end_of(member.value), "");
        const char *start = member.key.data;
        return json_cursor_next_member(&member) ? splice(arena, text, start, member.key.data, "")
                                                : splice(arena, text, object.data, end_of(object), "{}");
    }
    return text;
}
