/* Telling whether a file has changed, and changing it only if it has not. */
#pragma once

#include "netpolicy/files/folder.h"

/* All zero for a file that is not there. */
struct stamp {
    uint64_t inode;
    int64_t size;
    struct timespec changed;
};

/* A file on each side, when it was last carried. */
struct carried {
    struct stamp real;
    struct stamp copy;
};

struct stamp stamp_of(int folder, const char *name); /* only a regular file counts as there */
bool stamps_differ(struct stamp a, struct stamp b);

/* Both bring the stamp up to date. The first fails with EEXIST if git is writing the file, or has done so
 * since it had this stamp. */
bool stamp_replace_file(int folder, const char *name, struct slice content, const struct stat *like,
                        struct stamp *stamp);
bool stamp_remove_file(int folder, const char *name, struct stamp *stamp);
