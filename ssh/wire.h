/* SSH's encoding of numbers and strings (RFC 4251, 5). */
#pragma once

#include "base/buffer.h"

/* A read past the end gives zero or an empty string, and marks the reader, so that one check covers many. */
struct ssh_reader {
    struct slice rest;
    bool is_short;
};

uint64_t ssh_take_number(struct ssh_reader *reader, size_t size); /* of 1, 4 or 8 bytes */
struct slice ssh_take_string(struct ssh_reader *reader);

static inline bool ssh_has_more(const struct ssh_reader *reader) {
    return !reader->is_short && reader->rest.length;
}

/* Whether every read succeeded, and nothing is left. */
static inline bool ssh_is_whole(const struct ssh_reader *reader) {
    return !reader->is_short && !reader->rest.length;
}

void ssh_append_number(struct buffer *out, uint32_t number);
void ssh_append_string(struct buffer *out, struct slice text);

/* Whether `wanted` is one of the strings that `list` has in a row. */
bool ssh_list_has(struct slice list, struct slice wanted);
