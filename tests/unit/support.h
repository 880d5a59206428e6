#pragma once

#include "base/buffer.h"

#include <criterion/criterion.h>

#define assert_slice(actual, expected)                                                                       \
    do {                                                                                                     \
        struct slice got = (actual);                                                                         \
        cr_assert(slice_equals(got, slice_of(expected)), "got '%.*s', not '%s'", SLICE_ARGS(got), expected); \
    } while (0)

/* Seeded, so that a failure repeats. */
static inline size_t random_below(uint64_t *seed, size_t bound) {
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (size_t)((*seed >> 32) * bound >> 32);
}

#define random_choice(seed, choices) ((choices)[random_below(seed, COUNT_OF(choices))])

/* In memory of exactly its size, so that the sanitizer sees any read past its end. The caller frees it. */
static inline char *exact_copy(struct slice text) {
    return memcpy(memory_new(text.length ? text.length : 1), text.data, text.length);
}
