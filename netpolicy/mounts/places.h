/* A path of the host and its place in the sandbox, by the text of the plan's mounts. NULL if there is none.
 */
#pragma once

#include "netpolicy/mounts/mount.h"

const char *place_inside(struct arena *arena, const struct mounts *mounts, const char *path);
const char *place_outside(struct arena *arena, const struct mounts *mounts, const char *place);
