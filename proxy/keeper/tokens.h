/* The keeper's list of valid tokens. When a token is revoked or expires, its open requests end and its leases
 * are revoked. */
#pragma once

#include "proxy/keeper/keeper.h"

/* Reads the token store, and sends the list to the worker. If the reading fails, no token is added, revoked
 * and expired ones still leave, and it is tried again in a second. */
bool tokens_read(struct keeper *keeper, struct error *error);
void tokens_send(struct keeper *keeper);
/* Calls tokens_read() after a token was made or revoked, and tells a predecessor that still has requests open
 * to do the same. */
bool tokens_refresh(struct keeper *keeper, struct error *error);
void tokens_free(struct keeper *keeper);
