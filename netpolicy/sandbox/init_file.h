/* The file from which a sandbox's init runs. netpolicy carries that program inside its own file, and the
 * kernel can run only a whole file. One in memory will not do, since vm.memfd_noexec may forbid running it.
 *
 * A copy in each sandbox's root costs 0.7 MiB of memory, so a user's sandboxes share a cached file where they
 * can. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* The build makes these from init/. */
extern const struct slice init_program;
extern const char init_program_digest[];

/* NULL for a user without a home folder. */
const char *init_file_cache_path(struct arena *arena);
/* In the launcher: if the cached file is missing, writes it and removes those of other builds. After a
 * failure the sandbox makes its own copy. */
void init_file_fill_cache(struct arena *arena, const char *path);

/* The sandbox's first process calls these. Both give a descriptor for fexecve(), or -1. */

/* Needs the host's files in view. Fails if the file is missing or damaged, or on a noexec file system. */
int init_file_open_cached(const char *path);
/* Writes SANDBOX_INIT, so it needs the sandbox's root, before that is made read-only. */
int init_file_make_copy(struct error *error);
