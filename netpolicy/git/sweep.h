/* No mount can keep a sandbox from making a repository, or an editor's settings, under a new name. So once it
 * has ended, whatever in those would make the host run something is renamed to NAME.disabled. */
#pragma once

#include "netpolicy/sandbox/plan.h"

/* Editors, agents and git hook managers run what these say. Ends with NULL. */
extern const char *const project_settings[];

/* False if it could not look everywhere. */
bool sweep_mount(const struct mount *mount, struct timespec since);
