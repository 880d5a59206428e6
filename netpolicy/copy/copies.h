/* The copies that a launch makes or goes on in. */
#pragma once

#include "netpolicy/copy/report.h"
#include "netpolicy/sandbox/plan.h"

/* After the survey. Turns each mount that `is_copied` into a writable one of the copy. `name` may be NULL. */
bool copies_open(struct plan *plan, const char *name, struct error *error);
/* Once nothing runs in the sandbox, and also if the launch failed. */
void copies_close(struct plan *plan, bool has_run, struct copy_report *report);
