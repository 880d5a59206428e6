/* Detached copies of the host's mounts, which the sandbox attaches once it has its own root. */
#pragma once

#include "netpolicy/mounts/mount.h"

/* Root calls this before the sandbox exists, while it can still reach every path and map owners. For an
 * ordinary user it is the sandbox's first process that may copy mounts. */
bool trees_open(struct mounts *mounts, bool is_started_by_root, struct error *error);
void trees_close(struct mounts *mounts);
