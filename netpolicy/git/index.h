/* Git's index (gitformat-index(5)), versions 2 to 4. */
#pragma once

#include "base/buffer.h"
#include "base/process.h"

enum {
    GIT_INDEX_SIZE_LIMIT = 512 * 1024 * 1024
};

struct index_entry {
    struct slice path; /* valid during the visit */
    struct slice object;
    bool is_submodule;
    bool is_folder; /* in a sparse index, it stands for all that is below */
};

typedef void index_visitor(const struct index_entry *entry, void *context);

/* False if it is damaged, names a path that git itself would never add, or has an extension by which git
 * could find other entries than these. It visits all that it can read either way. */
bool git_index_read(struct slice index, size_t hash_size, index_visitor *visit, void *context);
/* Git takes a file for changed if its owner is not the one in the index. */
void git_index_change_owner(struct buffer *index, size_t hash_size, struct identity from, struct identity to);
