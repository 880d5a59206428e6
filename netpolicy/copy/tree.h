/* Lists everything below a few folders, by descriptor and never through a link. Unlike folder_walk(), it
 * reads the folders of each level in parallel, and gives the order in which a manifest is stored.
 *
 * A path starts with a digit, which is the index of its top folder: "0" or "0/src/main.c". */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#include <sys/stat.h>

enum {
    TREE_TOP_LIMIT = 10,
    TREE_NODE_LIMIT = 5 * 1000 * 1000,
    TREE_PATH_LIMIT = 3072,
    NANOSECONDS = 1000 * 1000 * 1000,
};

/* Enough of a file's status to tell that nothing has written to it. Times are only ever compared as equal. */
struct stamp {
    uint64_t mode; /* 0 if there is no file */
    uint64_t inode;
    uint64_t size;
    uint64_t modified; /* in nanoseconds */
    uint64_t changed;  /* or 0 if it is not known */
};

struct tree_node {
    const char *path;
    struct stamp stamp;
    /* The rest is for a manifest, where `stamp` is that of the copy's file. */
    struct stamp source;
    uint64_t base; /* where its first content is in the file of bases, if it `has_base` */
    bool has_base;
    bool is_hidden;
    bool is_ignored;
};
typedef VECTOR(struct tree_node) node_vector; /* in the order of tree_compare() */

enum tree_verdict {
    TREE_KEEP,
    TREE_PRUNE, /* keep it, but not what is in it */
    TREE_DROP,
    TREE_FAIL,
};

struct tree_reading {
    const int *tops;
    size_t top_count;
    bool wants_stamps; /* without this, a stamp holds only the file's type */
    bool unlocks;      /* makes readable what a sandbox has made unreadable */
    /* This may be NULL. It is called for each node in order, in the caller's thread, and before a folder's
     * content is read. */
    enum tree_verdict (*judge)(void *context, struct tree_node *node, struct error *error);
    void *context;
};

/* The top folders become nodes too. A file that is removed meanwhile is passed over. */
bool tree_read(struct arena *arena, const struct tree_reading *reading, node_vector *nodes,
               struct error *error);
/* Shallow paths first, so a folder comes before what is in it. */
int tree_compare(const char *a, const char *b);
void tree_sort(node_vector *nodes);
struct tree_node *tree_find(const node_vector *nodes, const char *path); /* or NULL */

/* These return -1 with errno set. */
int tree_open(const int *tops, const char *path, int flags, mode_t mode);
int tree_open_parent(const int *tops, const char *path);
bool tree_stamp(const int *tops, const char *path, struct stamp *stamp);
const char *tree_name(const char *path);
struct slice tree_parent(const char *path); /* empty for a top */

struct stamp stamp_from_status(const struct stat *status);
bool stamp_matches(const struct stamp *recorded, const struct stamp *now);
