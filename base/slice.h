/* Borrowed text: a pointer and a length, with no NUL implied. Letter case means ASCII letter case. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const char *data;
    size_t length;
};

#define SLICE_INIT(literal) \
    { "" literal, sizeof(literal) - 1 }
#define SLICE(literal) ((struct slice)SLICE_INIT(literal))
#define SLICE_ARGS(slice) (int)(slice).length, (slice).length ? (slice).data : "" /* for "%.*s" */

static inline struct slice slice_of(const char *text) {
    return (struct slice){text, text ? strlen(text) : 0};
}

static inline struct slice slice_first(struct slice text, size_t count) {
    return (struct slice){text.data, count < text.length ? count : text.length};
}

static inline struct slice slice_skip(struct slice text, size_t count) {
    return count ? (struct slice){text.data + count, text.length - count} : text;
}

static inline bool slice_equals(struct slice a, struct slice b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

static inline bool slice_has(struct slice text, char byte) {
    return text.length && memchr(text.data, byte, text.length);
}

static inline char ascii_lower(char byte) {
    return (char)(byte >= 'A' && byte <= 'Z' ? byte + 32 : byte);
}

static inline bool ascii_is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static inline bool ascii_is_alphanumeric(char byte) {
    return ascii_is_digit(byte) || (ascii_lower(byte) >= 'a' && ascii_lower(byte) <= 'z');
}

static inline bool ascii_is_control(char byte) {
    return (unsigned char)byte < 0x20 || byte == 0x7f;
}

static inline bool ascii_is_printable(char byte) {
    return byte >= ' ' && byte <= '~';
}

/* Takes a byte off text that is not empty, in lower case as Go's JSON reader folds it when it matches keys:
 * the long s and the Kelvin sign also count as s and k. */
char slice_take_folded(struct slice *text);

int ascii_hex_value(char byte); /* -1 if it is no hex digit */
void ascii_make_upper(char *text, size_t length);

bool slice_equals_any_case(struct slice a, struct slice b);
/* If text starts with prefix, these move it past the prefix. */
bool slice_take_prefix(struct slice *text, struct slice prefix);
bool slice_take_prefix_any_case(struct slice *text, struct slice prefix);
/* Returns what precedes the separator, or everything, and moves text past both. */
struct slice slice_take_until(struct slice *text, char separator);
/* Returns the next run of bytes that are not among the separators; it is empty at the end. */
struct slice slice_take_word(struct slice *text, const char *separators);
/* Without leading and trailing spaces, tabs and line ends. */
struct slice slice_trim(struct slice text);
/* True if text is not empty and has only letters, digits and the given punctuation. */
bool slice_is_word(struct slice text, const char *punctuation);
/* An HTTP token (RFC 9110, 5.6.2). */
bool slice_is_token(struct slice text);
/* Decimal digits only, and at most `maximum`. */
bool slice_to_number(struct slice text, uint64_t maximum, uint64_t *number);
/* "500ms", "90s", "5m", "1h30m", "7d"; a bare number is seconds. */
bool slice_to_milliseconds(struct slice text, uint64_t *milliseconds);
/* "4096", "64k", "512MB", "1.5 GiB". Every unit is a power of 1024, as in Docker. */
bool slice_to_bytes(struct slice text, uint64_t *bytes);
/* "2" is 2000, and "0.5" is 500. */
bool slice_to_thousandths(struct slice text, uint64_t *thousandths);
bool slice_ends_with(struct slice text, struct slice ending);
/* Copies text and a NUL, if they fit and text has no NUL of its own. */
bool slice_to_string(struct slice text, char *string, size_t size);

/* For a struct that passes as bytes between two processes of one build. False if the size is wrong. */
#define SLICE_OF_STRUCT(value) ((struct slice){(const char *)&(value), sizeof(value)})
bool slice_to_struct(struct slice bytes, void *value, size_t size);

uint16_t slice_stable_hash(struct slice name);
