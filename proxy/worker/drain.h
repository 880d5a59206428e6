/* Stopping with no request cut: no new connection is taken, and clients are told to leave after their reply.
 */
#pragma once

#include <stdbool.h>

/* Tells the keeper once this loop has nothing left to do. */
void drain_begin(void);
bool drain_has_begun(void);
