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
    struct slice stored; /* the entry's bytes in the index */
    bool is_submodule;
    bool skips_worktree;
    bool is_folder; /* in a sparse index, it stands for all that is below */
};

typedef void index_visitor(const struct index_entry *entry, void *context);

/* False if it is damaged, names a path that git itself would never add, or has an extension by which git
 * could find other entries than these. It visits all that it can read either way. */
bool git_index_read(struct slice index, size_t hash_size, index_visitor *visit, void *context);

struct index_translation {
    struct identity from; /* the owner of the files */
    struct identity to;
    bool (*skips_worktree)(const struct index_entry *entry, void *context); /* gives an entry's new mark */
    void *context;
};

/* Changes the owner and the skip-worktree marks of the entries. The index stays as it is if nothing changes,
 * or if its entries cannot be read. */
void git_index_translate(struct buffer *index, size_t hash_size, const struct index_translation *translation);
