/* Output that nobody reads any more. A command may leave a process in the background that still writes to its
 * pipes. Init reads those and drops the bytes, since the process would otherwise die of SIGPIPE. */
#pragma once

#include <poll.h>
#include <stddef.h>

enum {
    SINK_LIMIT = 512 /* beyond this, the oldest pipe is closed */
};

struct sinks {
    int pipes[SINK_LIMIT];
    size_t count;
};

void sinks_add(struct sinks *sinks, int pipe);
/* `watched` has one item for each pipe. */
void sinks_prepare(const struct sinks *sinks, struct pollfd *watched);
void sinks_handle(struct sinks *sinks, const struct pollfd *watched);
