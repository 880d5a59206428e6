/* The memory in which a shared proxy and its predecessors count open requests. Each proxy writes to a lane of
 * its own, whose layout is in worker_protocol.h. A proxy claims its lane by locking a byte of the file, so
 * the kernel frees the lane when the proxy ends. */
#pragma once

struct open_counts {
    int file; /* or -1, and then the worker counts alone */
    unsigned lane;
};

/* Claims a lane in the predecessor's file, whose descriptor the caller keeps. Makes a new file if `inherited`
 * is -1 or has no free lane. */
struct open_counts open_counts_join(int inherited);
/* Zeroes our lane. Call it when the worker has ended, since it may have been killed with requests open. */
void open_counts_clear(const struct open_counts *counts);
/* Zeroes the lanes of all proxies that have ended. */
void open_counts_clear_abandoned(const struct open_counts *counts);
