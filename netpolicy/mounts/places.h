/* Translates a path of the host to its place in the sandbox, and back. Only the text of the paths is
 * compared. Both return NULL if no mount holds the path. */
#pragma once

#include "netpolicy/mounts/mount.h"

const char *place_inside(struct arena *arena, const struct mounts *mounts, const char *path);
const char *place_outside(struct arena *arena, const struct mounts *mounts, const char *place);
/* Whether single programs of this folder of the host are mounted, each at its own path. */
bool place_holds_tools(const struct mounts *mounts, const char *folder);

/* The PATH of an argument PATH[:INSIDE]. Whatever follows it in the argument is ":INSIDE". */
const char *place_argument_path(struct arena *arena, const char *argument);
