/* Git's index (gitformat-index(5)), versions 2 to 4. */
#pragma once

#include "base/buffer.h"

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

struct index_owner {
    uint32_t user;
    uint32_t group;
};

/* Git takes a file for changed if its owner is not the one in the index. Leaves an index alone that cannot be
 * read, or is not of SHA-1. */
void git_index_change_owner(struct buffer *index, size_t hash_size, struct index_owner from,
                            struct index_owner to);
