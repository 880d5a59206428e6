/* Reads git's index (gitformat-index(5)), versions 2 to 4. */
#pragma once

#include "base/slice.h"

enum {
    GIT_INDEX_SIZE_LIMIT = 512 * 1024 * 1024
};

struct index_entry {
    struct slice path; /* valid during the visit */
    struct slice object;
    bool is_submodule;
};

typedef void index_visitor(const struct index_entry *entry, void *context);

/* False if it is damaged, names a path that git itself would never add, or has an extension by which git
 * could find other entries than these. */
bool git_index_read(struct slice index, size_t hash_size, index_visitor *visit, void *context);
