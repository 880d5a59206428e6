/* Judges the mounts that a project's own policy asks for. */
#pragma once

#include "conf/model/sandbox_settings.h"
#include "netpolicy/mounts/mount.h"

/* Fails if the mount's path leads through a link, which a later commit could point anywhere. */
bool project_mount_check(struct arena *arena, const struct mount *mount, struct error *error);
/* Whether a mount of the user's own is at that place, is a copy around it, or keeps a part of it from being
 * changed. */
bool project_mount_yields(const mount_vector *users, const char *path, enum setting_list list);
/* Whether a read-only mount there would only take from the user's mounts, and show nothing more. */
bool project_mount_only_protects(const mount_vector *users, const char *path);
