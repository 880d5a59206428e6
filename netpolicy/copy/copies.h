/* The copies that a launch makes or goes on in. */
#pragma once

#include "netpolicy/copy/report.h"
#include "netpolicy/mounts/mount.h"
#include "netpolicy/records/notices.h"

struct copies;

/* After the survey. Turns each mount that `is_copied` into a writable one of the copy. `*opened` stays NULL
 * if there is no such mount. Otherwise it needs copies_close(), even after a failure. */
bool copies_open(struct copies **opened, struct arena *arena, mount_vector *mounts, struct notices *notices,
                 const char *name, struct error *error);
/* Once nothing runs in the sandbox, and also if the launch failed. */
void copies_close(struct copies *copies, bool has_run, struct copy_report *report);
