/* The keeper's list of valid tokens. One that leaves it, revoked or expired, loses its streams and its
 * leases. */
#pragma once

#include "proxy/keeper/keeper.h"

/* Reads the token store, and sends the list to the worker. If the reading fails, no token is added, revoked
 * and expired ones still leave, and it is tried again in a second. */
bool tokens_read(struct keeper *keeper, struct error *error);
void tokens_send(struct keeper *keeper);
/* After a change: here, and in a predecessor that still has requests open. */
bool tokens_refresh(struct keeper *keeper, struct error *error);
void tokens_free(struct keeper *keeper);
