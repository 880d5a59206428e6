/* Detached copies of the host's mounts, which the sandbox attaches once it has its own root. */
#pragma once

#include "netpolicy/mounts/mount.h"

/* Root calls this before the sandbox exists, while it can still reach every path and map owners. An ordinary
 * user may copy mounts only in a namespace of their own, so the sandbox's first process calls it instead. */
bool trees_open(struct mounts *mounts, bool is_started_by_root, struct error *error);
void trees_close(struct mounts *mounts);
