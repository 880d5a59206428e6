/* The process that looks after a sandbox's writable mounts. It outlives a launcher that is killed. */
#pragma once

#include "netpolicy/sandbox/plan.h"

/* Returns its pid; 0 if there is nothing for it to do; -1 on error. It ends soon after `init` does. */
pid_t janitor_start(struct plan *plan, pid_t init, struct error *error);
/* Closes what the survey opened. Without a janitor, nothing has run, and this removes the shadows too. */
void janitor_forget(struct plan *plan, bool has_janitor);
