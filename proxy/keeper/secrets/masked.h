/* Private to the store: the values that the worker has been given, which it masks until it is told to stop.
 * One may still be valid when a newer one, a reload or its tenant's end has taken it out of use. */
#pragma once

#include "proxy/keeper/secrets/slot.h"

/* Returns the serial number under which the worker is to mask the slot's present value. `pairs` is as in
 * CONTROL_SECRETS. */
uint64_t masked_note(struct slot *slot, struct slice pairs);
void masked_retire(struct slot *slot); /* its present value goes out of use */
/* Whether so many of the source's earlier values are live that it may issue no more. */
bool masked_is_full(struct secret_store *store, const struct secret *secret);
void masked_free(struct secret_store *store);
