/* The keeper's secrets: fetched on demand, once however many ask, and off the event loop. A tenant is the
 * name of a sandbox or a token, or "" for what everyone shares. */
#pragma once

#include "base/control.h"
#include "conf/model/policy.h"

#include <event2/event.h>

/* Gets a CONTROL_SECRETS or a CONTROL_SECRET_PERSONAL. A secret that cannot be had has an empty value; the
 * cause has then been logged.
 *
 * The fourth field of a CONTROL_SECRETS is a serial number, under which its values are masked. With no time
 * to keep them, they are only to be masked; with no values either, those of that number need no mask any
 * more. */
typedef void secret_handler(void *owner, const struct control_message *message);

struct secret_report {
    const struct secret *secret;
    const char *tenant;
    const char *error; /* or NULL */
    bool has_value;
    bool is_personal;
    uint64_t age_ms;
    uint64_t left_ms; /* 0 if it does not expire by itself */
};

/* NULL on error. The store frees each policy that it is given. */
struct secret_store *secret_store_new(struct event_base *base, secret_handler *handler, void *owner,
                                      struct error *error);
/* Values whose sources have not changed stay. */
void secret_store_use_policy(struct secret_store *store, struct policy *policy);
/* The handler is called at once or later. */
void secret_store_request(struct secret_store *store, const struct secret *secret, const char *tenant);
/* An origin has refused the value. */
void secret_store_reject(struct secret_store *store, const struct secret *secret, const char *tenant);
/* Forgets the tenant's values, and revokes its leases. */
void secret_store_end_tenant(struct secret_store *store, const char *tenant);
/* Gives the handler the values that origins may have been sent, for a new worker to mask. */
void secret_store_replay(const struct secret_store *store);
/* The same for a proxy that replaces this one: this handler gets a CONTROL_MASKED for each. */
void secret_store_bequeath(const struct secret_store *store, secret_handler *handler, void *owner);
void secret_store_inherit(struct secret_store *store, const struct control_message *message);
void secret_store_report(const struct secret_store *store,
                         void (*visit)(const struct secret_report *report, void *context), void *context);
/* Revokes every lease. False, with little freed, if a fetch will not end; the event base must then stay too.
 */
bool secret_store_free(struct secret_store *store);
