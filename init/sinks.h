/* Output that nobody reads any more. A command may leave a process in the background that still writes to its
 * pipes or its terminal. Init reads those and drops the bytes, since the process's writes would otherwise
 * fail. */
#pragma once

#include <stddef.h>

struct sinks {
    int watcher; /* becomes readable when sinks_handle() has work; -1 until the first sink */
    size_t count;
};

/* Takes the descriptor. If there would be too few left for new commands, it is closed, and the user is told.
 */
void sinks_add(struct sinks *sinks, int reading_end);
void sinks_handle(struct sinks *sinks);
