/* The sandbox's environment is made from nothing. Only what is listed here, or asked for, goes in. */
#pragma once

#include "netpolicy/sandbox/plan.h"
#include "netpolicy/sandbox/spec.h"

/* In the launcher, once the mounts are planned. Fails if a secret would go in. */
bool environment_plan(struct plan *plan, const struct sandbox_spec *spec, struct error *error);
/* In the sandbox's first process, once its root is built. Adds PATH. */
void environment_finish(struct plan *plan);
