/* Finds values in a JSON text that the caller holds whole. A value is the slice that spells it, so it takes
 * no memory, a number keeps every digit, and what is kept can be passed on byte for byte. */
#pragma once

#include "base/json_reader.h"

/* Returns the one value that the text is, or an empty slice if it is not JSON. Only the text's length limits
 * its depth. The functions below take such a value, a value within it, or an empty slice. */
struct slice json_slice_check(struct slice text, unsigned leniency);

static inline bool json_slice_starts(struct slice value, char mark) {
    return value.length && value.data[0] == mark;
}

/* Returns a string's text, which may lie in `storage`. Its data is NULL for any other value, and for a string
 * that readers differ on: one with a NUL, with half of a surrogate pair, or with both an escape and bytes
 * that are not UTF-8. */
struct slice json_slice_text(struct slice value, struct buffer *storage);

/* Start with only `rest` set, to an object or an array. Any other value has no members or items. */
struct json_cursor {
    struct slice rest;
    struct slice key; /* with its quotes */
    struct slice value;
    struct json_reader reader; /* holds no memory between calls */
};

bool json_cursor_next_member(struct json_cursor *cursor);
bool json_cursor_next_item(struct json_cursor *cursor);

/* True if `check` holds for the value or, if that is an array, for every item at any depth. An object fails.
 */
bool json_slice_every_scalar(struct slice value, bool (*check)(const void *context, struct slice scalar),
                             const void *context);
