/* Reads the members of a JSON object into variables, by a table. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* Set exactly one of the pointers. A member that is missing or null leaves its variable as it is. */
struct field {
    const char *name;
    const char **text;
    string_vector *texts; /* an array; a NULL follows its last item */
    bool *boolean;
    uint64_t *number;
    struct slice *json; /* any value, as it is written */
    uint64_t least;     /* of a number */
    uint64_t most;
    bool is_required;
};

/* `object` has passed json_slice_check(). `fields` ends with a zeroed one, and has at most 64. Any other
 * member is an error if `is_strict`. Texts go into the arena. */
bool fields_read(struct arena *arena, struct slice object, const struct field *fields, bool is_strict,
                 struct error *error);
