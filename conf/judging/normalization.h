/* The ways in which servers normalize a path. A request passes only if every way gets the same verdict. */
#pragma once

#include "base/slice.h"

/* A normalization is a set of these steps. The empty set gives the literal path, with each escape decoded
 * once. */
enum {
    NORMALIZE_DECODE_TWICE = 1 << 0,
    NORMALIZE_SPLIT_ENCODED_SLASH = 1 << 1,
    NORMALIZE_SPLIT_BACKSLASH = 1 << 2,
    NORMALIZE_DROP_PARAMETERS = 1 << 3,         /* from ";" to the next "/", before decoding */
    NORMALIZE_DROP_DECODED_PARAMETERS = 1 << 4, /* the same, after decoding and splitting */
    NORMALIZE_CUT_AT_DECODED_QUERY = 1 << 5,
    NORMALIZE_MERGE_SLASHES = 1 << 6,
    NORMALIZE_DROP_DOTS = 1 << 7, /* "/./", written just so, as "/"; apt asks for such paths */
};

/* `out` needs room for the path. The result is the decoded segments with a NUL after each, so that
 * "/a/b" and "/a/b/" both give "a\0b\0". The path has passed url_parse_target(). */
struct slice normalization_apply(struct slice path, unsigned steps, char *out);
/* The steps that can make a difference to this path. */
unsigned normalization_relevant_steps(struct slice path, char *scratch);
/* Returns the subset of `relevant` that follows `steps`. Start from 0; it returns 0 again after the last. */
static inline unsigned normalization_next(unsigned steps, unsigned relevant) {
    return (steps - relevant) & relevant;
}
bool segments_have_dot_segment(struct slice segments);
/* Whether any normalization leaves a "." or ".." segment. A literal "/./" is safe only in a path to which no
 * other step applies. */
bool path_has_unsafe_dots(struct slice path, unsigned relevant, char *scratch);

/* `out` may be the memory that `segments` is in. */
static inline struct slice segments_to_lower(struct slice segments, char *out) {
    for (size_t i = 0; i < segments.length; i++)
        out[i] = ascii_lower(segments.data[i]);
    return (struct slice){out, segments.length};
}
