/* The small process that keeps an applied network's listeners, whether or not the proxy runs. */
#pragma once

#include "base/system_calls.h"
#include "netpolicy/network/network.h"

/* Returns once the holder has tried the proxy for the first time. It holds a read lock on `record` for as
 * long as it lives, and keeps `tables` open, unless that is -1. */
bool holder_start(const char *name, const char *control, const struct listeners *listeners, int record,
                  int tables, struct error *error);
/* The holder's own main function. Returns only if it cannot start. */
void holder_run(const char *name, const char *control);

/* These three are for a container's holder too. This one locks the record and gives up all privilege but the
 * `further` capabilities. Under a rootless engine the holder keeps its user, by whom the proxy knows it. */
bool holder_settle(int record, bool keeps_user, uint64_t further, enum filter filter, struct error *error);
/* Makes these capabilities the only ones in effect. */
void holder_raise(uint64_t capabilities);
int holder_connect(const char *path, struct error *error);

/* The process that has the record's lock, or 0. Unlike a stored pid, a lock cannot go stale. */
pid_t holder_find(int record);
