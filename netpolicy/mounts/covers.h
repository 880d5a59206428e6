/* A cover is a mount over a part of a user's mount, which hides that part or keeps it from change. */
#pragma once

#include "netpolicy/mounts/mount.h"

#define COVERS_WORKSHOP "/.covers" /* holds the sources of covers; it is itself covered at the end */

void covers_add(struct arena *arena, struct mount *mount, struct cover cover);
/* Covers what a path of the host leads to, if that is in the mount but is not all of it. */
void covers_add_resolved(struct arena *arena, struct mount *mount, const char *path, enum cover_kind kind);

/* The sandbox's first process calls covers_attach() after it attaches each mount, and covers_finish() once at
 * the end. `*workshop` becomes the folder in which stand-ins are made, or -1 if there are no covers. */
bool covers_attach(const struct mount *mount, struct error *error);
bool covers_finish(int *workshop, struct error *error);

/* Each takes an O_PATH descriptor of what it covers, and returns false with errno set. */
bool cover_with_stand_in(int workshop, int target, struct slice content);
bool cover_with(int source, int target); /* read-only */
bool cover_read_only(int target);
