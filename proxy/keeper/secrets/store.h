/* The keeper's cache of secrets. A value is fetched on demand and off the event loop, and only once however
 * many requests wait for it. A tenant is the name of a sandbox or a token, or "" for the values that all
 * share.
 *
 * The folders below are layers: fetch/ defines a backend and what it may use; local/, minted/ and vault/ are
 * the backends; and this folder chooses among them. */
#pragma once

#include "base/control.h"
#include "conf/model/policy.h"

#include <event2/event.h>

/* Gets a CONTROL_SECRETS or a CONTROL_SECRET_PERSONAL. A secret that is unavailable has an empty value, and
 * the cause has been logged.
 *
 * The fourth field of a CONTROL_SECRETS is a serial number, under which the worker masks its values. If the
 * message has no time to keep the values, they are only to be masked. If it has no values either, the worker
 * may stop masking those of that serial number. */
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

/* Returns NULL on error. */
struct secret_store *secret_store_new(struct event_base *base, secret_handler *handler, void *owner,
                                      struct error *error);
/* Takes the policy, and frees it when it is no longer in use. Cached values stay if their source has not
 * changed. */
void secret_store_use_policy(struct secret_store *store, struct policy *policy, bool has_same_secrets);
/* Asks for a value. The handler gets it at once or later. */
void secret_store_request(struct secret_store *store, const struct secret *secret, const char *tenant);
/* Reports that an origin has refused the value, so that the next request may fetch a new one. */
void secret_store_reject(struct secret_store *store, const struct secret *secret, const char *tenant);
/* Forgets the tenant's values, and revokes its leases. */
void secret_store_end_tenant(struct secret_store *store, const char *tenant);
/* Gives the handler the values that origins may have been sent, for a new worker to mask. */
void secret_store_replay(const struct secret_store *store);
/* Gives `handler` a CONTROL_MASKED for each of those values, for the proxy that replaces this one. That proxy
 * passes each to secret_store_inherit(). */
void secret_store_bequeath(const struct secret_store *store, secret_handler *handler, void *owner);
void secret_store_inherit(struct secret_store *store, const struct control_message *message);
void secret_store_report(const struct secret_store *store,
                         void (*visit)(const struct secret_report *report, void *context), void *context);
/* Revokes every lease and frees the store. Returns false if a fetch will not end. Its thread still uses the
 * store and the event base then, so neither may be freed. */
bool secret_store_free(struct secret_store *store);
