/* What the keeper and the worker agree on, besides the messages of base/control.h. */
#pragma once

#include "conf/model/secret.h"
#include "proxy/common/digest.h"

/* The descriptors that the worker inherits, numbered from CONTROL_INHERITED_DESCRIPTOR on. */
enum worker_descriptor {
    WORKER_SYSTEM_ROOTS, /* the system's bundle */
    WORKER_RESOLV_CONF,  /* these two are copies, which the keeper keeps current */
    WORKER_HOSTS,
    WORKER_FIRST_CHANNEL,
};

enum {
    RATE_BATCH_LIMIT = 16384, /* the most requests that one CONTROL_WANT_RATE may ask for */
    QUOTA_LANE_COUNT = 8,
};

/* One worker's counts of open requests, in memory that it shares with the workers of its proxy's predecessors
 * and successors. The index is the first two bytes of a digest of the tenant and the rule. If two indexes
 * collide, both tenants get less than their limit, but only during an upgrade. This layout is part of the
 * control protocol. */
struct quota_lane {
    _Atomic uint32_t open[UINT16_MAX + 1];
};

/* Of a CONTROL_ADD_SANDBOX. */
struct sandbox_traits {
    struct spend budget_flags;
    bool is_entered;
    bool has_trusted_peers; /* as in struct peer_source */
};

/* How the worker names a rule's rate and budget to the keeper. */
struct digest_text quota_name(const struct quota *quota);
