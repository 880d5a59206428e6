/* A file that all of a user's sandboxes need, kept once in the state folder so that it takes memory once. It
 * is never trusted: each launch compares it with what it should hold, and makes its own copy if it differs.
 */
#pragma once

#include "base/memory.h"
#include "base/slice.h"

struct shared_file {
    int file; /* -1 if it is missing, or is not ours alone to change */
    int tree; /* a read-only mount of it, attached nowhere */
};

#define SHARED_FILE_NONE ((struct shared_file){-1, -1})

/* NULL for a user without a home folder. */
const char *shared_file_path(struct arena *arena, const char *name);
/* In the launcher. A sandbox that uses the file that was there keeps that one. */
bool shared_file_write(struct arena *arena, const char *path, struct slice content);

/* In the sandbox's first process, while the host's files are in view. `path` may be NULL. */
struct shared_file shared_file_open(const char *path);
bool shared_file_holds(const struct shared_file *shared, struct slice content);
void shared_file_close(struct shared_file *shared);
