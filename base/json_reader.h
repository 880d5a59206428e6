/* Reads one JSON text (RFC 8259) as a series of tokens. The input may come in pieces that are cut anywhere.
 * The reader gathers nothing: the text of a key, string or number is handed on in parts as it arrives. It
 * does not look for repeated keys, since that would take memory for each key.
 *
 *     struct json_reader reader = {.depth_limit = 64};
 *     for (struct json_token token; json_reader_next(&reader, &piece, is_last, &token);)
 *         ...
 *     if (reader.problem)
 *         ...
 */
#pragma once

#include "base/buffer.h"

/* What a reader can be told to accept in strings. By default it accepts neither. */
enum json_leniency {
    /* An escape of half a surrogate pair, which JavaScript writes when it cuts a string. It reads as U+FFFD.
     */
    JSON_LONE_SURROGATES = 1 << 0,
    /* Bytes that are not UTF-8. They are handed on as they are. */
    JSON_ANY_BYTES = 1 << 1,
};

enum json_token_kind {
    JSON_TOKEN_BEGIN_OBJECT,
    JSON_TOKEN_END_OBJECT,
    JSON_TOKEN_BEGIN_ARRAY,
    JSON_TOKEN_END_ARRAY,
    JSON_TOKEN_KEY,
    JSON_TOKEN_STRING,
    JSON_TOKEN_NUMBER,
    JSON_TOKEN_TRUE,
    JSON_TOKEN_FALSE,
    JSON_TOKEN_NULL,
};

struct json_token {
    enum json_token_kind kind;
    bool is_partial; /* more of this key, string or number follows */
    size_t depth;    /* how many objects and arrays enclose it; a bracket does not count its own */
    /* Offsets in the whole input: of the token's first byte, and behind the last one read of it. They include
     * a string's quotes. */
    uint64_t start;
    uint64_t end;
    /* This part of a key or string, decoded and in whole characters, or of a number as it is written. The
     * last part may be empty. It lies in the input or in the reader, and is valid until the next call. */
    struct slice text;
};

struct json_reader {
    /* The caller sets these, and zeroes the rest. */
    size_t depth_limit;
    unsigned leniency;
    bool skips_text; /* gives no partial tokens and no text, which is faster; it may change between calls */

    const char *problem; /* a static description, once the input has proved not to be JSON */

    /* The rest is the reader's own. */
    uint8_t state;
    uint8_t progress; /* within a number or a literal */
    uint8_t cut_length;
    char cut[6];     /* the start of an escape or a character that the last piece ended in */
    char decoded[7]; /* what that or any escape stands for, behind the U+FFFD of a lone surrogate */
    uint16_t high_surrogate;
    enum json_token_kind kind;
    uint64_t start;
    uint64_t offset;
    size_t depth;
    uint64_t nesting;            /* a bit for each of the innermost levels, which is set for an object */
    struct buffer outer_nesting; /* the bits that do not fit there */
};

/* Takes the next token off `input` that is at most `depth` deep. Deeper ones are checked and passed over.
 * Returns false when the input is used up, or when there is a problem. With `is_last`, false means that the
 * text was whole and valid unless `problem` is set. */
bool json_reader_next_within(struct json_reader *reader, size_t depth, struct slice *input, bool is_last,
                             struct json_token *token);

/* The same for a token at any depth. */
static inline bool json_reader_next(struct json_reader *reader, struct slice *input, bool is_last,
                                    struct json_token *token) {
    return json_reader_next_within(reader, SIZE_MAX, input, is_last, token);
}

/* A reader holds memory only while it is more than 64 levels deep, and then one bit for each level. */
void json_reader_free(struct json_reader *reader);
#define AUTO_JSON_READER __attribute__((cleanup(json_reader_free)))
