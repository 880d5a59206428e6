/* One tenant's connections to origins. */
#pragma once

#include "base/list.h"
#include "base/url.h"
#include "conf/model/policy.h"
#include "proxy/common/event/loop.h"
#include "proxy/worker/http/stream.h"

#include <openssl/ssl.h>

enum {
    POOL_IDLE_TIMEOUT_MS = 30 * SECONDS
};

enum protocol {
    PROTOCOL_BEST, /* as ALPN decides; without TLS, HTTP/1 */
    PROTOCOL_HTTP1,
    PROTOCOL_CLEAR_HTTP2,
    PROTOCOL_NONE, /* a tunnel */
};

/* What an exchange needs of a connection. */
struct connection_need {
    const struct origin *origin;
    const struct rule *rule;
    const char *tenant; /* whose credentials it uses */
    enum protocol protocol;
    uint64_t certificate_version;
    bool avoids_idle; /* an idle HTTP/1 connection has just proved dead, and so may the next */
    bool avoids_shared;
    /* Set by the pool. */
    bool has_waited_in_vain;
    struct list link;
    struct task *task;
};

/* Where a connection leads. */
struct route {
    struct origin origin;
    enum protocol protocol; /* as the exchange asked for it */
    uint64_t era;           /* the pool's era when it was dialled; pool_close_all() starts a new one */
    size_t certificate;     /* from pool_certificate_number() */
    uint64_t certificate_version;
    struct peer peer;
    bool is_to_parent; /* with no CONNECT: the parent reads the requests */
};

/* A zeroed pool is empty. */
struct pool {
    struct list offered; /* the newest first */
    size_t offered_count;
    struct list reserved;
    struct list dialling;
    struct list sessions; /* see resumption.h */
    uint64_t era;
    struct budget *budget;     /* for the tenant's connections, those from its clients too */
    struct peer_source *peers; /* of a container, or NULL */
};

/* A connection, or a dial that will become one. It is a member of that codec's or dial's struct. */
struct pool_entry {
    struct pool *pool;
    struct route route;
    struct stream *(*open)(struct pool_entry *entry); /* NULL if it is full */
    void (*retire)(struct pool_entry *entry);         /* it has been taken out, and should close */
    bool is_shared;
    bool is_pending; /* it may soon take streams, so that waiting for it saves a handshake */
    /* Private. */
    bool is_offered;
    bool has_replied;
    struct list link;
    struct list waiters;
};

/* A stream on a connection whose address this rule permits, or NULL. */
struct stream *pool_take(struct pool *pool, const struct connection_need *need);
/* If a pending entry might serve the need, returns true, and schedules its task once that is known. */
bool pool_wait(struct pool *pool, struct connection_need *need);
void pool_close_all(struct pool *pool); /* those in use take no more requests */

bool peer_is_permitted(const struct peer *peer, const struct origin *origin, const struct rule *rule);

/* Only while the entry has an exchange, which keeps the pool alive. */
void pool_note_reply(struct pool_entry *entry, const SSL *tls);
void pool_offer(struct pool_entry *entry);
void pool_reserve(struct pool_entry *entry);       /* an exchange has it to itself */
void pool_announce_dial(struct pool_entry *entry); /* a pending entry that never takes streams itself */
/* Both wake the exchanges that wait for a pending entry. After pool_disappoint(), those dial for themselves.
 */
void pool_settle(struct pool_entry *entry);
void pool_disappoint(struct pool_entry *entry);
void pool_remove(struct pool_entry *entry); /* if it is in its pool */

/* Names the rule's client certificate in a way that outlasts a grant, which loads the policy anew. 0 is none.
 */
static inline size_t pool_certificate_number(const struct rule *rule) {
    return rule->certificate ? rule->certificate->index + 1 : 0;
}
