/* Reads JSON where it lies: a value is the slice that spells it. Unlike a tree, that puts no limit on
 * numbers, depth or escapes, takes no memory for each value, and lets what is kept be passed on byte for
 * byte. */
#pragma once

#include "base/buffer.h"

/* The one value that the text is, by RFC 8259's grammar, or an empty slice. The functions below take only
 * such values, their parts, or empty slices. */
struct slice json_view(struct slice text);

static inline bool json_view_starts(struct slice value, char mark) {
    return value.length && value.data[0] == mark;
}

/* A string, a number, a literal or one mark; empty at the end. */
struct slice json_view_take_token(struct slice *rest);

/* Start with `rest` as the object or the array. Anything else has no members or items. */
struct json_cursor {
    struct slice rest;
    struct slice key; /* with its quotes */
    struct slice value;
    bool has_begun;
};
bool json_view_next_member(struct json_cursor *cursor);
bool json_view_next_item(struct json_cursor *cursor);

/* A string's text, which may lie in `storage`. Its data is NULL for any other value, and for a string that
 * readers differ on: one with a NUL or half of a surrogate pair. */
struct slice json_view_text(struct slice value, struct buffer *storage);
