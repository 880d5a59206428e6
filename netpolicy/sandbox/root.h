/* The sandbox's file system. Its first process calls these in this order, with the plan's trees open. */
#pragma once

#include "base/slice.h"
#include "netpolicy/sandbox/plan.h"

/* Leaves the host's files behind, and builds all but the trust files and the user's mounts. */
bool root_build(const struct plan *plan, struct error *error);
/* Adds those, and makes the root read-only. */
bool root_finish(const struct plan *plan, struct slice bundle, struct slice authority,
                 struct slice subject_hash, struct error *error);
