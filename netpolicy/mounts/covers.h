/* Mounts over parts of a user's mount. */
#pragma once

#include "netpolicy/mounts/mount.h"

void covers_add(struct arena *arena, struct mount *mount, struct cover cover);
/* Covers what a path of the host leads to, if that is in the mount but is not all of it. */
void covers_add_resolved(struct arena *arena, struct mount *mount, const char *path, enum cover_kind kind);

/* In the sandbox's first process: after each mount is attached, and then once at the end. The last returns
 * the folder in which covers are made, or -1 if there are none. */
bool covers_attach(const struct mount *mount, struct error *error);
bool covers_finish(int *workshop, struct error *error);

/* Each takes an O_PATH descriptor of what it covers, and returns false with errno set. */
bool cover_with_stand_in(int workshop, int target, struct slice content);
bool cover_with(int source, int target); /* read-only */
bool cover_read_only(int target);
