/* The encoding of a kept copy's own files: numbers of 8 bytes, lowest first, and texts as a length, the bytes
 * and a NUL. */
#pragma once

#include "base/buffer.h"

struct decoder {
    struct slice rest;
    bool is_damaged; /* once this is set, each number is 0 and each text is empty */
};

void encoding_put_number(struct buffer *out, uint64_t number);
void encoding_put_bytes(struct buffer *out, struct slice bytes);
void encoding_put_text(struct buffer *out, const char *text);

/* Reads a file for decoding, or returns false with errno set. The decoded values live as long as the arena.
 */
bool encoding_load(struct arena *arena, int folder, const char *name, struct decoder *decoder);
uint64_t encoding_take_number(struct decoder *decoder);
struct slice encoding_take_bytes(struct decoder *decoder);
const char *encoding_take_text(struct decoder *decoder);
