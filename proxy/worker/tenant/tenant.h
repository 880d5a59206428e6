/* Whom a request counts as: a sandbox, a token, or whoever uses a `listen` address without one.
 * Tenants share no upstream connection. */
#pragma once

#include "proxy/worker/io/throttle.h"
#include "proxy/worker/upstream/pool.h"

enum access {
    ACCESS_SANDBOX,   /* the listener itself is the proof */
    ACCESS_ANONYMOUS, /* anyone but a web page */
    ACCESS_NONE,      /* each request must bring a token */
    ACCESS_TOKEN,
};

struct tenant {
    char name[NETWORK_NAME_LIMIT + 1];
    char profile_name[NETWORK_NAME_LIMIT + 1];
    char *names; /* a container's, as members of a JSON object for its audit lines; or NULL */
    const struct profile *profile; /* one that the policy no longer has allows nothing */
    enum access access;
    bool is_ended;
    bool is_entered;           /* a sandbox that takes commands from `netpolicy exec` */
    bool is_awaited;           /* its launcher answers each refusal; see holds.h */
    uint64_t expires;          /* for a token: seconds since 1970 */
    struct spend budget_flags; /* of a sandbox, for sandbox_budget() */
    struct pool pool;
    struct budget *budget; /* of its streams */
    struct turnstile handshakes;
    struct bucket new_leaves;
    struct bucket held_requests;
    struct bucket refusal_bytes;
    struct bucket repeated_notes;
    struct list strangers; /* for ACCESS_NONE: the connections that have shown no token, oldest first */
    struct list exchanges;
    struct list holds;
    size_t hold_count;
    struct table learned;
    struct {
        uint64_t connections;
        uint64_t open;
        uint64_t allowed;
        uint64_t denied;
    } counts;
    unsigned references;
    struct list link;
};

struct tenant *tenant_new(struct slice name, struct slice profile, enum access access);
void tenant_name_container(struct tenant *tenant, struct slice names); /* once, when it is new */
struct tenant *tenant_hold(struct tenant *tenant);
void tenant_release(struct tenant *tenant);
bool tenant_is_valid(const struct tenant *tenant);

/* Gives each tenant its profile in worker_policy(), and calls `then` for it. */
void tenants_choose_profiles(void (*then)(struct tenant *tenant));
struct tenant *tenants_find_sandbox(struct slice name); /* NULL if there is none, or it has ended */
void tenants_note_entry(struct slice sandbox, bool is_awaited);
void tenants_report_counts(struct slice serial);
