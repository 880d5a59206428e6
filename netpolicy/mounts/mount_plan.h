/* Decides what of the host the sandbox sees. */
#pragma once

#include "conf/model/policy.h"
#include "netpolicy/mounts/mount.h"

/* Fills `mounts`, which the caller must then pass to exposure_check(). */
bool mounts_plan(struct arena *arena, struct mounts *mounts, const struct sandbox_settings *settings,
                 struct error *error);
/* Where the caller's working directory is in the sandbox, or `otherwise` if no mount holds it. */
const char *mounts_working_directory(struct arena *arena, const struct mounts *mounts, const char *otherwise);
