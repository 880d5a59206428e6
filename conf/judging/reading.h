/* The ways in which servers read a path. A request passes only if they all get the same verdict. */
#pragma once

#include "base/slice.h"

/* A reading is a set of these. The empty set is the literal reading, which decodes each escape once. */
enum {
    READING_DECODE_TWICE = 1 << 0,
    READING_SPLIT_ENCODED_SLASH = 1 << 1,
    READING_SPLIT_BACKSLASH = 1 << 2,
    READING_DROP_PARAMETERS = 1 << 3,         /* from ";" to the next "/", before decoding */
    READING_DROP_DECODED_PARAMETERS = 1 << 4, /* the same, after decoding and splitting */
    READING_CUT_AT_DECODED_QUERY = 1 << 5,
    READING_MERGE_SLASHES = 1 << 6,
    READING_DROP_DOTS = 1 << 7, /* "/./", written just so, as "/"; apt asks for such paths */
};

/* `out` needs room for the path. The result is the decoded segments with a NUL after each, so that
 * "/a/b" and "/a/b/" both give "a\0b\0". The path has passed url_parse_target(). */
struct slice reading_apply(struct slice path, unsigned reading, char *out);
/* The habits that can make a difference to this path. */
unsigned reading_habits(struct slice path, char *scratch);
/* Steps through the subsets of `habits`, from 0; gives 0 after the last. */
static inline unsigned reading_next(unsigned reading, unsigned habits) {
    return (reading - habits) & habits;
}
bool reading_has_dot_segment(struct slice segments);
/* Whether any reading has a dot segment besides those of READING_DROP_DOTS, or has those beside another
 * habit. */
bool reading_has_unsafe_dots(struct slice path, unsigned habits, char *scratch);
