/* No mount can keep a sandbox from making a repository, or an editor's settings, under a new name. So once it
 * has ended, whatever in those would make the host run something is renamed to NAME.disabled. */
#pragma once

#include "netpolicy/files/names.h"
#include "netpolicy/sandbox/plan.h"

/* False if it could not look everywhere. */
bool sweep_mount(const struct mount *mount, struct timespec since);
