/* A kind of place that secrets come from. Fetches run on threads of their own, and may block. */
#pragma once

#include "base/buffer.h"
#include "conf/model/policy.h"

#include <stdatomic.h>

struct fetch {
    const struct policy *policy;
    const struct secret *secret;
    struct buffer inputs[INPUT_COUNT];
    bool is_for_tenant;       /* a sandbox or a token, and not everyone */
    struct lease *held_lease; /* to renew; or NULL */

    /* These come back. Errors name the store and the cause, never a value. */
    struct buffer value;  /* as stored; for a secret with a `field`, a JSON object */
    uint64_t lifetime_ms; /* 0 if it does not expire by itself */
    struct lease *lease;  /* a new one */
    bool is_renewed;      /* the value stays as it was */
    bool is_personal;     /* there is no value for everyone; ask for each tenant */
    bool is_outage;       /* it failed, but the store did not say no */
    atomic_bool is_vital; /* to stop now could lose a lease or a token */
    struct error error;
};

struct backend {
    bool (*fetch)(struct fetch *fetch);
    uint64_t keep_ms;      /* for a value with no lifetime, unless the secret has a `refresh` */
    uint64_t max_stale_ms; /* how much longer that serves in an outage, unless the secret says */
    bool is_local;         /* so it needs no back-off */
};
