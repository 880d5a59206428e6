/* The survey's last step: makes one consistent set of each mount's covers, and tells the guards and the user.
 */
#pragma once

#include "netpolicy/host/trace.h"
#include "netpolicy/survey/findings.h"

/* Gives the end of a path this cover in each writable mount that holds it. The links and folders on the way
 * are pinned, or the sandbox could lead the path elsewhere. */
void cover_plan_protect(struct survey *survey, const struct trace *trace, struct cover cover);
bool cover_plan_settle(const struct findings *findings, struct error *error);
