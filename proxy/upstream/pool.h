/* One tenant's idle connections to origins. */
#pragma once

#include "base/list.h"
#include "base/url.h"
#include "conf/policy.h"
#include "proxy/http/stream.h"

/* Where a connection leads. */
struct route {
    struct origin origin;
    struct address address;
    bool is_own_address;
};

/* A zeroed pool is empty. */
struct pool {
    struct list idle;
    size_t count;
};

/* Part of the codec that it stands for. */
struct pool_entry {
    struct list link;
    struct pool *pool;
    struct stream *stream;
    struct route route;
};

void pool_put(struct pool_entry *entry);
void pool_remove(struct pool_entry *entry); /* if it is in its pool */
/* The newest connection to this origin whose address this rule permits, or NULL. */
struct stream *pool_take(struct pool *pool, const struct origin *origin, const struct rule *rule);
void pool_close_all(struct pool *pool);
