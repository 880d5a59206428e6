/* Loads a system call filter. The build compiles the filters from filters/, since compiling them takes longer
 * than a whole launch. */
#pragma once

#include "base/error.h"

#include <linux/filter.h>

enum filter {
    FILTER_SANDBOX,
    FILTER_SANDBOX_ARGUMENTS, /* added to FILTER_SANDBOX, whose list of allowed calls cannot refuse one value
                                 of an argument */
    FILTER_NO_SETUID_FILES,
    FILTER_NO_MEMORY_FILES,
    FILTER_HOLDER,
    FILTER_CONTAINER_HOLDER,
    FILTER_PUBLISHER,
    FILTER_SSH,
    FILTER_SOCKET_RELAY,
    FILTER_WORKER,
    FILTER_GATE,
    FILTER_WATCHER,
    FILTER_SWEEPER,     /* added to FILTER_SANDBOX, since the sweeper runs git */
    FILTER_COPY_READER, /* also added to FILTER_SANDBOX */
    FILTER_REMOVALS,
    FILTER_METER,
    FILTER_MODES, /* as FILTER_NO_SETUID_FILES, but a chmod() goes to the listener */
    FILTER_MODES_AND_REMOVALS,
    FILTER_ONE_OWNER,
    FILTER_ONE_USER,
    FILTER_SHIELDED_INIT,
    FILTER_CONTAINER,
    FILTER_COUNT,
};

extern const struct sock_fprog filter_programs[FILTER_COUNT];

/* Applies to this thread and all that it starts. A call must pass every filter that has been loaded. */
bool system_calls_restrict(enum filter filter, struct error *error);
/* For a filter that hands calls to another process: returns the descriptor that receives them, or -1. */
int system_calls_listen(enum filter filter);
/* Asks the kernel to run the listener on the CPU of each caller, which is faster. */
void system_calls_prepare_listener(int listener);
