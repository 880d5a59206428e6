/* Private to the store: the values that the worker has been given, which it masks until it is told to stop. A
 * value is retired when a newer value, a reload or its tenant's end takes it out of use. It may still be
 * valid then, so it stays masked. */
#pragma once

#include "proxy/keeper/secrets/slot.h"

/* Returns the serial number under which the worker is to mask the slot's present value. `pairs` is as in
 * CONTROL_SECRETS. */
uint64_t masked_note(struct slot *slot, struct slice pairs);
void masked_retire(struct slot *slot); /* retires the slot's present value */
/* Whether so many of the source's retired values are still valid that no new one may be fetched. */
bool masked_is_full(struct secret_store *store, const struct secret *secret);
void masked_free(struct secret_store *store);
