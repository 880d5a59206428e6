/* flock() and fcntl() locks, which other tools take on their files in the git folder. Each is taken on the
 * real file, so it holds against the host too. A wait is tried again at intervals, since the gate has one
 * thread. */
#pragma once

#define FUSE_USE_VERSION 35

#include <fcntl.h>
#include <fuse3/fuse_lowlevel.h>
#include <stdbool.h>

/* Each answers the request. `file` stays open until then; it is -1 if there is no real file to lock. */
void range_lock_test(fuse_req_t request, int file, struct flock *range);
void range_lock_set(fuse_req_t request, int file, const struct flock *range, bool waits);
void range_lock_whole(fuse_req_t request, int file, int operation);
/* Returns the milliseconds until it must be called again, or -1. */
int range_locks_retry(void);
