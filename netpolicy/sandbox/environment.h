/* The sandbox's environment starts empty. Only what environment.c lists, or what the user asks for, goes in.
 */
#pragma once

#include "netpolicy/sandbox/plan.h"
#include "netpolicy/sandbox/spec.h"

/* The launcher calls this once the mounts are planned. It fails if a secret would go in. */
bool environment_plan(struct plan *plan, const struct sandbox_spec *spec, struct error *error);
/* Adds PATH. The sandbox's first process calls this once its root is built. */
void environment_finish(struct plan *plan);
