/* Keeps HEAD, the index and the other files that are only data the same in a git folder and its shadow. */
#pragma once

#include "netpolicy/git/shadow.h"

enum carry_turn {
    CARRY_WHILE_RUNNING,
    CARRY_LAST,
    /* An index with a new submodule waits for this, since the host's git would run in that submodule. */
    CARRY_LAST_AFTER_SWEEP,
};

/* Each file that has changed on either side; if on both, the sandbox's counts. False with errno set. */
bool carry_data_files(struct shadow *shadow, enum carry_turn turn);
