/* Makes the copy for a launch with --copy, or opens a kept one to go on working in it. */
#pragma once

#include "netpolicy/copy/report.h"
#include "netpolicy/mounts/mount.h"
#include "netpolicy/records/notices.h"

struct copies;

/* Call this after the survey. It turns each mount that `is_copied` into a writable mount of the copy.
 * `*opened` stays NULL if there is no such mount. Otherwise it needs copies_close(), even after a failure. */
bool copies_open(struct copies **opened, struct arena *arena, mount_vector *mounts, struct notices *notices,
                 const char *name, uid_t inside_id, struct error *error);
/* Keeps the copy if it has changes, and otherwise removes it. Call this once nothing runs in the sandbox, and
 * also if the launch failed. */
void copies_close(struct copies *copies, bool has_run, struct copy_report *report);
