#include "conf/model/field.h"

#include "base/json_slice.h"
#include "conf/model/dotenv.h"

struct matches {
    struct slice first;
    bool has_other; /* one with another value */
};

/* A key may have dots of its own, as a host's name does, so every way to split the path is tried. */
static void find_members(struct slice object, struct slice path, struct matches *matches) {
    AUTO_BUFFER struct buffer storage = {0};
    for (struct json_cursor cursor = {.rest = object}; json_cursor_next_member(&cursor);) {
        struct slice key = json_slice_text(cursor.key, &storage);
        struct slice rest = path;
        if (!key.data || !slice_take_prefix(&rest, key))
            continue;
        if (slice_take_prefix(&rest, SLICE(".")))
            find_members(cursor.value, rest, matches);
        else if (!rest.length && matches->first.length)
            matches->has_other |= !slice_equals(matches->first, cursor.value);
        else if (!rest.length)
            matches->first = cursor.value;
    }
}

static bool read_json(struct slice text, const char *name, struct buffer *value, struct error *error) {
    AUTO_BUFFER struct buffer storage = {.is_secret = true};
    struct slice object = json_slice_check(text, 0);
    struct matches matches = {0};
    if (!object.length)
        return fail(error,
                    "it starts as JSON but is not valid JSON; look for a comment, a comma too many or a "
                    "missing end");
    if (!json_slice_starts(object, '{'))
        return fail(error, "it is not a JSON object, so it has no field '%s'", name);
    find_members(object, slice_of(name), &matches);
    if (matches.has_other)
        return fail(error, "it has the field '%s' twice, with different values; remove one", name);
    if (!matches.first.length || slice_equals(matches.first, SLICE("null")))
        return true;
    struct slice found = json_slice_text(matches.first, &storage);
    buffer_append(value, found);
    return found.data || fail(error, "its field '%s' is not a string of text", name);
}

static bool read_any(struct slice text, const char *name, struct buffer *value, struct error *error) {
    if (slice_has(text, 0))
        return fail(error, "it has NUL bytes; if it was saved as UTF-16, save it as UTF-8");
    struct slice start = slice_trim(text);
    if (json_slice_starts(start, '{') || json_slice_check(start, 0).length)
        return read_json(start, name, value, error);
    return dotenv_read(text, name, value, error);
}

enum field_outcome field_read(struct slice text, const char *name, struct buffer *value,
                              struct error *error) {
    AUTO_BUFFER struct buffer found = {.is_secret = true};
    slice_take_prefix(&text, SLICE("\xef\xbb\xbf"));
    if (!read_any(text, name, &found, error))
        return FIELD_UNUSABLE;
    if (!slice_trim(buffer_slice(&found)).length) {
        bool has_late_json = !json_slice_check(text, 0).length && memmem(text.data, text.length, "\n{", 2);
        error_set(error, "it has no field '%s', or that is empty%s", name,
                  has_late_json ? "; if it is JSON, remove the text before the first brace" : "");
        return FIELD_ABSENT;
    }
    buffer_append(value, buffer_slice(&found));
    return FIELD_FOUND;
}
