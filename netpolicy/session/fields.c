#include "netpolicy/session/fields.h"

#include "base/json_slice.h"

#include <inttypes.h>

enum {
    SHOWN_KEY_LIMIT = 64
};

static bool read_text(struct arena *arena, struct slice value, const char **text) {
    AUTO_BUFFER struct buffer storage = {0};
    struct slice decoded = json_slice_text(value, &storage);
    if (decoded.data)
        *text = arena_copy(arena, decoded.data, decoded.length);
    return decoded.data != NULL;
}

static bool read_texts(struct arena *arena, struct slice value, string_vector *texts) {
    for (struct json_cursor item = {value}; json_cursor_next_item(&item);) {
        const char *text = NULL;
        if (!read_text(arena, item.value, &text))
            return false;
        vector_push(arena, texts, text);
    }
    vector_push(arena, texts, NULL);
    texts->count--;
    return json_slice_starts(value, '[');
}

/* To JSON Schema, 5.0 is an integer. */
static bool read_whole_number(struct slice value, uint64_t most, uint64_t *number) {
    struct slice whole = slice_take_until(&value, '.');
    return !slice_take_word(&value, "0").length && slice_to_number(whole, most, number);
}

static bool read_value(struct arena *arena, struct slice value, const struct field *field,
                       struct error *error) {
    if (field->text)
        return read_text(arena, value, field->text) ||
               fail(error, "'%s' must be a string of whole characters, with no NUL", field->name);
    if (field->texts)
        return read_texts(arena, value, field->texts) ||
               fail(error, "'%s' must be an array of strings of whole characters, with no NUL", field->name);
    if (field->number)
        return (read_whole_number(value, field->most, field->number) && *field->number >= field->least) ||
               fail(error, "'%s' must be a whole number from %" PRIu64 " to %" PRIu64, field->name,
                    field->least, field->most);
    if (field->boolean) {
        *field->boolean = slice_equals(value, SLICE("true"));
        return *field->boolean || slice_equals(value, SLICE("false")) ||
               fail(error, "'%s' must be true or false", field->name);
    }
    *field->json = value;
    return true;
}

static const struct field *find_field(const struct field *fields, struct slice quoted_key) {
    AUTO_BUFFER struct buffer storage = {0};
    struct slice key = json_slice_text(quoted_key, &storage);
    for (; fields->name; fields++)
        if (slice_equals(key, slice_of(fields->name)))
            return fields;
    return NULL;
}

bool fields_read(struct arena *arena, struct slice object, const struct field *fields, bool is_strict,
                 struct error *error) {
    uint64_t seen = 0;
    if (!json_slice_starts(object, '{'))
        return fail(error, "a JSON object was expected");
    for (struct json_cursor member = {object}; json_cursor_next_member(&member);) {
        const struct field *field = find_field(fields, member.key);
        if (!field && is_strict)
            return fail(error, "%.*s is not known", SLICE_ARGS(slice_first(member.key, SHOWN_KEY_LIMIT)));
        if (!field || slice_equals(member.value, SLICE("null")))
            continue;
        uint64_t bit = UINT64_C(1) << (field - fields);
        if (seen & bit)
            return fail(error, "'%s' is given twice", field->name);
        seen |= bit;
        if (!read_value(arena, member.value, field, error))
            return false;
    }
    for (; fields->name; fields++, seen >>= 1)
        if (fields->is_required && !(seen & 1))
            return fail(error, "'%s' is missing", fields->name);
    return true;
}
