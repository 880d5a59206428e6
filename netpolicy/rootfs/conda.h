/* conda's libcurl trusts the bundle in its own prefix, and reads no variable. */
#pragma once

#include "netpolicy/rootfs/search_path.h"

/* Covers conda's bundles with the sandbox's. The sandbox's first process calls this once everything is
 * mounted. */
bool conda_replace_bundles(struct arena *arena, const struct mounts *mounts, const struct search_path *search,
                           struct error *error);
