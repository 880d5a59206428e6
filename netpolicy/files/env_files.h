/* Files like .env, which usually hold keys. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

struct checkout {
    const char *path;
    const char *index; /* or NULL */
    size_t hash_size;
};

struct env_file {
    const char *path;
    const struct checkout *checkout; /* or NULL */
    bool is_link;
    bool is_committed;
};
typedef VECTOR(struct env_file) env_file_vector;

/* Marks those whose content git has already. To be named in the index is not enough: an earlier sandbox could
 * have added the empty file that it saw. */
void env_files_find_committed(struct arena *arena, env_file_vector *files);
