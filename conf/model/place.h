/* Where something was written, for messages. */
#pragma once

#include "base/error.h"

struct place {
    const char *file; /* or the flag that was given, and then `line` is 0 */
    unsigned line;
    unsigned column;
};

const char *place_format(struct arena *arena, const struct place *place);
/* Puts "file:line:column: " in front of the error's text. */
void error_add_place(struct error *error, const struct place *place);
#define fail_at(error, place, ...) \
    (error_set(error, __VA_ARGS__), error_add_place(error, place), error_result())
