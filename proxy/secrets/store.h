/* The keeper's secrets: fetched on demand, once however many ask, and off the event loop. */
#pragma once

#include "conf/policy.h"

#include <event2/event.h>

/* `value` is empty if the secret cannot be had; the cause has then been logged. */
typedef void secret_handler(void *owner, const struct secret *secret, struct slice value, uint64_t keep_ms);

/* NULL on error. */
struct secret_store *secret_store_new(struct event_base *base, const struct policy *policy,
                                      secret_handler *handler, void *owner, struct error *error);
/* The handler is called at once or later. */
void secret_store_request(struct secret_store *store, const struct secret *secret);
/* Gives the handler the values that origins may have been sent, as already out of date: a new worker must
 * mask them, and not use them. */
void secret_store_replay(const struct secret_store *store);
/* False, with nothing freed, if a fetch will not end; the policy must then stay too. */
bool secret_store_free(struct secret_store *store);
