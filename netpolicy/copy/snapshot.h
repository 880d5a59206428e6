/* Fills a new copy from the user's folders. */
#pragma once

#include "netpolicy/copy/copy.h"
#include "netpolicy/mounts/mount.h"
#include "netpolicy/records/notices.h"

/* `mounts` has one for each of the copy's folders. What their stand-ins cover is left out. */
bool snapshot_take(struct copy *copy, struct mount *const *mounts, struct notices *notices,
                   struct error *error);
