/* Paths on the host that `cp` is given. Any link on the way may have been sent by a sandbox, or put there
 * through a writable mount, so only the system's and the caller's own are followed. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

/* The links that lead to the caller's home, temporary and working folders, which its programs follow anyway.
 */
string_vector place_own_links(struct arena *arena);
/* The canonical form of a path, which need not exist; or NULL. */
const char *place_resolve(struct arena *arena, const char *path, struct error *error);
/* An O_PATH descriptor, or -1 with errno set. It fails if a part has become a link since it was resolved. */
int place_open_folder(const char *canonical);
