/* Lets programs see the limits that were asked for, so that they size their heaps and thread pools to those
 * and not to the machine. */
#pragma once

#include "netpolicy/limits/cgroup.h"
#include "netpolicy/mounts/mount.h"

/* The launcher calls this once the cgroup is made. */
bool visible_add_cgroups(struct arena *arena, struct mounts *mounts, const struct cgroup *cgroup,
                         const struct sandbox_settings *settings, struct error *error);
/* How many processors the CPU quota is worth, rounded up. It returns 0 if there is no quota, or if the caller
 * has no more processors than that. */
uint64_t visible_processors(const struct sandbox_settings *settings);
