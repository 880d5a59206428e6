/* The worker process: it parses all traffic, has no privilege, and opens no secret store.
 * Each of its threads runs one loop, with its own channel to the keeper. */
#pragma once

#include "base/error.h"

/* Runs until the keeper hangs up. A count of 0 is for a private proxy, which has one loop. */
bool worker_run(unsigned loop_count, struct error *error);
