/* Stops without cutting a request: clients are told to leave after their reply, and no new connection is
 * taken. */
#pragma once

#include "base/slice.h"

/* For CONTROL_DRAIN. Tells the keeper once this loop has nothing left to do. */
void drain_begin(struct slice linger);
