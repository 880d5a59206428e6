/* Git's system settings in the sandbox: those of the caller's own that are harmless and work there. */
#pragma once

#include "netpolicy/git/run.h"
#include "netpolicy/sandbox/plan.h"

/* Git is asked, since includes can make the answer depend on the folder. It answers while the launch goes on.
 */
void git_global_ask(struct git_run *question);
/* After the survey, and also if that failed. False if git cannot read the caller's settings. */
bool git_global_add(struct git_run *question, struct plan *plan, struct error *error);
