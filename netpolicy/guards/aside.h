/* Setting aside what could run code on the host: NAME becomes NAME.disabled, with its content as it was.
 * These return false with errno set. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#include <sys/types.h>

#define ASIDE_ENDING ".disabled"

bool aside_move(int parent, const char *name);
/* `name` is a checkout's .git, or the HEAD of another git folder. Leaves a .git file behind that makes git
 * fail there, where it would otherwise go on in the repository around it. */
bool aside_move_repository(int parent, const char *name);
bool aside_is_signpost(int folder); /* whether the folder's .git is that file */

/* These two set aside one file, which is at `below` in the folder `name`: "/a/b", or "" for `name` itself.
 * The first moves the file. The second writes the given content. */
bool aside_move_part(int parent, const char *name, const char *below);
bool aside_write_part(int parent, const char *name, const char *below, struct slice content, mode_t mode);

/* Undoes any of these. A file that is in the way becomes NAME.replaced. */
bool aside_restore(const char *path, struct error *error);
