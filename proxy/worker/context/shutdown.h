/* How far this loop is on its way to a stop. */
#pragma once

#include <stdbool.h>

void shutdown_announce(void); /* the proxy will stop soon, and still takes connections */
void shutdown_begin(void);    /* this loop takes no more */

bool shutdown_is_announced(void);
bool shutdown_wants_clients_gone(void); /* after either: a client is told to leave after its reply */
