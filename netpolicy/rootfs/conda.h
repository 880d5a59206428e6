/* conda's libcurl trusts the bundle in its own prefix, and reads no variable. */
#pragma once

#include "netpolicy/rootfs/search_path.h"

/* In the sandbox's first process, once all is mounted: shows the sandbox's bundle in place of that one. */
bool conda_replace_bundles(struct arena *arena, const struct mounts *mounts, const struct search_path *search,
                           struct error *error);
