#include "base/json_slice.h"

#include <assert.h>

#define ALREADY_CHECKED (JSON_LONE_SURROGATES | JSON_ANY_BYTES)

static void start_reader(struct json_reader *reader, unsigned leniency) {
    reader->depth_limit = SIZE_MAX;
    reader->leniency = leniency;
    reader->skips_text = true;
}

/* The input from offset `start` to the end of the token that was just taken off `rest`. */
static struct slice span(uint64_t start, const struct json_token *last, struct slice rest) {
    size_t length = last->end - start;
    return (struct slice){rest.data - length, length};
}

struct slice json_slice_check(struct slice text, unsigned leniency) {
    AUTO_JSON_READER struct json_reader reader = {0};
    start_reader(&reader, leniency);
    struct slice rest = text;
    for (struct json_token token; json_reader_next_within(&reader, 0, &rest, true, &token);)
        continue;
    return reader.problem ? SLICE("") : slice_trim(text);
}

struct slice json_slice_text(struct slice value, struct buffer *storage) {
    if (!json_slice_starts(value, '"'))
        return (struct slice){0};
    if (!slice_has(value, '\\'))
        return (struct slice){value.data + 1, value.length - 2};
    struct json_reader reader = {0};
    buffer_clear(storage);
    buffer_reserve(storage, value.length);
    for (struct json_token token; json_reader_next(&reader, &value, true, &token);)
        buffer_append(storage, token.text);
    return reader.problem || slice_has(buffer_slice(storage), 0) ? (struct slice){0} : buffer_slice(storage);
}

/* Takes a key, or a value with all that is in it. Returns an empty slice at the closing bracket. */
static struct slice take_child(struct json_cursor *cursor) {
    struct json_token token;
    if (!json_reader_next(&cursor->reader, &cursor->rest, true, &token) || !token.depth)
        return SLICE("");
    uint64_t start = token.start;
    if (token.kind == JSON_TOKEN_BEGIN_OBJECT || token.kind == JSON_TOKEN_BEGIN_ARRAY)
        json_reader_next_within(&cursor->reader, 1, &cursor->rest, true, &token);
    assert(!cursor->reader.problem);
    return span(start, &token, cursor->rest);
}

/* On the first call, takes the opening bracket. False if the value does not start with it. */
static bool enter(struct json_cursor *cursor, char opener) {
    if (cursor->reader.skips_text)
        return true;
    if (!json_slice_starts(cursor->rest, opener))
        return false;
    start_reader(&cursor->reader, ALREADY_CHECKED);
    return json_reader_next(&cursor->reader, &cursor->rest, true, &(struct json_token){0});
}

bool json_cursor_next_member(struct json_cursor *cursor) {
    return enter(cursor, '{') && (cursor->key = take_child(cursor)).length &&
           (cursor->value = take_child(cursor)).length;
}

bool json_cursor_next_item(struct json_cursor *cursor) {
    return enter(cursor, '[') && (cursor->value = take_child(cursor)).length;
}

bool json_slice_every_scalar(struct slice value, bool (*check)(const void *context, struct slice scalar),
                             const void *context) {
    AUTO_JSON_READER struct json_reader reader = {0};
    start_reader(&reader, ALREADY_CHECKED);
    for (struct json_token token; json_reader_next(&reader, &value, true, &token);) {
        if (token.kind == JSON_TOKEN_BEGIN_ARRAY || token.kind == JSON_TOKEN_END_ARRAY)
            continue;
        if (token.kind == JSON_TOKEN_BEGIN_OBJECT || !check(context, span(token.start, &token, value)))
            return false;
    }
    return true;
}
