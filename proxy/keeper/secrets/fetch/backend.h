/* A backend is a kind of place that secrets come from. Each fetch runs on a thread of its own, and may
 * block. */
#pragma once

#include "base/buffer.h"
#include "conf/model/policy.h"

#include <stdatomic.h>

struct fetch {
    const struct policy *policy;
    const struct secret *secret;
    struct buffer inputs[INPUT_COUNT];
    bool is_for_tenant;       /* the value is for one sandbox or token, and is not shared */
    struct lease *held_lease; /* a Vault lease to renew, or NULL */

    /* The backend sets the rest. An error names the store and the cause, and never a value. */
    struct buffer value;  /* as stored; for a secret with a `field`, JSON or dotenv lines */
    uint64_t lifetime_ms; /* 0 if it does not expire by itself */
    struct lease *lease;  /* a new Vault lease, or NULL */
    bool is_renewed;      /* the held lease was renewed, so the value stays as it was */
    bool is_personal;     /* there is no shared value; fetch one for each tenant */
    bool is_outage;       /* the store could not answer, as opposed to refusing */
    atomic_bool is_vital; /* exiting during this fetch could lose a lease or a token */
    struct error error;
};

struct backend {
    bool (*fetch)(struct fetch *fetch);
    uint64_t keep_ms;      /* how long a value with no lifetime is cached; `refresh` overrides it */
    uint64_t max_stale_ms; /* how much longer it is used in an outage; `max_stale` overrides it */
    bool is_local;         /* a retry is cheap, so failures need no back-off */
};
