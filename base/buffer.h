/* A queue of bytes. A zeroed buffer is empty. It has no limit of its own, so the code that fills it must set
 * one. */
#pragma once

#include "base/memory.h"
#include "base/slice.h"

struct buffer {
    char *memory;
    size_t start;
    size_t end;
    size_t capacity;
    bool is_secret; /* keeps the bytes in locked memory that is wiped when freed; set it before the first use
                     */
};

static inline size_t buffer_length(const struct buffer *buffer) {
    return buffer->end - buffer->start;
}

/* Valid until the buffer next grows or is freed. */
static inline struct slice buffer_slice(const struct buffer *buffer) {
    return (struct slice){buffer->memory ? buffer->memory + buffer->start : "", buffer_length(buffer)};
}

void buffer_grow(struct buffer *buffer, size_t room);

/* Returns room for `count` more bytes; buffer_commit() says how many were written. */
static inline char *buffer_reserve(struct buffer *buffer, size_t count) {
    if (!buffer->memory || buffer->capacity - buffer->end < count)
        buffer_grow(buffer, count);
    return buffer->memory + buffer->end;
}

static inline void buffer_commit(struct buffer *buffer, size_t count) {
    buffer->end += count;
}

static inline void buffer_append(struct buffer *buffer, struct slice text) {
    if (!text.length)
        return;
    memcpy(buffer_reserve(buffer, text.length), text.data, text.length);
    buffer_commit(buffer, text.length);
}

static inline void buffer_append_byte(struct buffer *buffer, char byte) {
    buffer_append(buffer, (struct slice){&byte, 1});
}

/* The consumed bytes stay readable until the buffer next grows or is freed. */
static inline void buffer_consume(struct buffer *buffer, size_t count) {
    buffer->start += count;
}

static inline void buffer_clear(struct buffer *buffer) {
    buffer->start = buffer->end = 0;
}

void buffer_append_number(struct buffer *buffer, uint64_t number, unsigned base); /* base 10 or 16 */
void buffer_append_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* Percent-encodes all but letters, digits and the given punctuation. */
void buffer_append_percent_encoded(struct buffer *buffer, struct slice text, const char *punctuation);
void buffer_append_base64(struct buffer *buffer, struct slice bytes);    /* RFC 4648, 4 */
void buffer_append_base64url(struct buffer *buffer, struct slice bytes); /* RFC 4648, 5, unpadded */
/* Decodes either of RFC 4648's alphabets, and passes over any other byte. */
void buffer_append_from_base64(struct buffer *buffer, struct slice text);
/* Quoted, where needed, as one word for a POSIX shell. */
void buffer_append_shell_word(struct buffer *buffer, struct slice text);
/* Appends the text with each `found` replaced. If there is none, it appends nothing and returns false. */
bool buffer_append_replacing(struct buffer *buffer, struct slice text, struct slice found,
                             struct slice replacement);

/* The content with a NUL behind it. */
const char *buffer_string(struct buffer *buffer);

void buffer_free(struct buffer *buffer); /* leaves it empty and usable */
void buffer_free_if_empty(struct buffer *buffer);
#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))
