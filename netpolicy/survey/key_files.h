/* The .env files in which presets may look for keys: that of the working directory, and that at the top of
 * its checkout. A clone or an earlier sandbox could have put a stranger's key there, so each is judged. */
#pragma once

#include "conf/model/source.h"
#include "netpolicy/mounts/mount.h"

/* Fills `source->env_files`, unless that is done already. */
void key_files_offer(struct arena *arena, struct policy_source *source);
/* Only folders are swept, so a .env file that is a writable mount of its own is tainted before the run. */
void key_files_taint_mounted(const mount_vector *mounts);
