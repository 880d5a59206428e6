/* Private to the store. A slot is the cached value of one source, for one tenant. */
#pragma once

#include "base/table.h"
#include "proxy/keeper/secrets/fetch/backend.h"
#include "proxy/keeper/secrets/store.h"
#include "proxy/keeper/secrets/vault/upkeep.h"

struct slot {
    struct list link;
    struct secret_store *store;
    const struct secret *secret; /* the first of the secrets that share the source */
    char *key;
    const char *tenant; /* within `key` */

    struct fetching *fetching; /* or NULL */
    bool awaits_inputs;
    /* These two are values of the store's `moment`. An input that has concluded since this slot's fetch began
     * is not fetched again for it. */
    uint64_t begun_at;
    uint64_t concluded_at;
    bool was_used; /* since the last fetch */
    bool is_personal;
    struct buffer value;   /* empty if there is none */
    struct masked *masked; /* the value that the worker was last given, or NULL */
    struct lease *lease;
    struct lease *replaced_lease; /* revoked after a delay, since open requests may still use it */
    uint64_t fetched_at;
    uint64_t expires_at;   /* 0 if the value does not expire by itself */
    uint64_t fresh_until;  /* until then, the value is used without a fetch */
    uint64_t usable_until; /* until then, the value is used if a fetch meets an outage */
    uint64_t retry_at;
    bool is_rejected; /* since the last fetch */
    uint64_t next_rejection;
    uint64_t throttled_until; /* see throttle_replacements() */
    uint64_t next_replacement;
    unsigned failures;
    struct error error;
    struct event *renewal;
    struct event *replacement;
    char *last_logged;
    uint64_t logged_at;
};

struct secret_store {
    struct event_base *base;
    struct policy *policy;
    secret_handler *handler;
    void *owner;
    struct jobs *jobs;
    struct upkeep *upkeep;
    struct list slots;
    struct list retired_values; /* the oldest first */
    struct table by_key;
    uint64_t moment;
};

struct slot *slot_for(struct secret_store *store, const struct secret *secret, const char *tenant);
void slot_request(struct slot *slot);
void slot_announce(struct slot *slot, const struct buffer *value, uint64_t keep_ms);
void slot_reject(struct slot *slot);
void slot_start_timers(struct slot *slot);
/* Revokes the slot's leases and frees what it holds. The result of a running fetch is thrown away. */
void slot_end(struct slot *slot);
