#include "proxy/worker/upstream/pool.h"

#include "conf/judging/guard.h"
#include "proxy/worker/upstream/resumption.h"

enum {
    OFFERED_LIMIT = 256
};

static struct pool_entry *entry_of(struct list *link) {
    return CONTAINER_OF(link, struct pool_entry, link);
}

void pool_settle(struct pool_entry *entry) {
    entry->is_pending = false;
    list_each (link, &entry->waiters) {
        list_remove(link);
        task_schedule(CONTAINER_OF(link, struct connection_need, link)->task);
    }
}

void pool_disappoint(struct pool_entry *entry) {
    list_each (link, &entry->waiters)
        CONTAINER_OF(link, struct connection_need, link)->has_waited_in_vain = true;
    pool_settle(entry);
}

static void unlink_entry(struct pool_entry *entry) {
    if (entry->is_offered)
        entry->pool->offered_count--;
    entry->is_offered = false;
    list_remove(&entry->link);
}

void pool_remove(struct pool_entry *entry) {
    unlink_entry(entry);
    pool_settle(entry);
}

static void retire(struct pool_entry *entry) {
    pool_remove(entry);
    entry->retire(entry);
}

void pool_offer(struct pool_entry *entry) {
    struct pool *pool = entry->pool;
    if (entry->route.era != pool->era) {
        retire(entry);
        return;
    }
    if (pool->offered_count == OFFERED_LIMIT)
        retire(entry_of(list_last(&pool->offered)));
    /* Appending before the first puts it at the front. */
    struct list *first = list_first(&pool->offered);
    list_append(first ? first : &pool->offered, &entry->link);
    entry->is_offered = true;
    pool->offered_count++;
}

/* Keeps the TLS session for resumption. One with a client certificate is not kept, since it would lend that
 * identity to another rule. */
void pool_note_reply(struct pool_entry *entry, const SSL *tls) {
    const struct route *route = &entry->route;
    if (!entry->has_replied && !route->certificate && !route->is_to_parent &&
        route->origin.scheme == SCHEME_HTTPS && route->era == entry->pool->era)
        resumption_keep(&entry->pool->sessions, &route->origin, tls);
    entry->has_replied = true;
}

void pool_reserve(struct pool_entry *entry) {
    unlink_entry(entry);
    list_append(&entry->pool->reserved, &entry->link);
}

void pool_announce_dial(struct pool_entry *entry) {
    entry->is_pending = true;
    list_append(&entry->pool->dialling, &entry->link);
}

static bool leads_there(const struct route *route, const struct connection_need *need) {
    return route->protocol == need->protocol && route->certificate == pool_certificate_number(need->rule) &&
           route->certificate_version == need->certificate_version &&
           origin_equals(&route->origin, need->origin);
}

bool peer_is_permitted(const struct peer *peer, const struct origin *origin, const struct rule *rule) {
    return !(peer->is_unresolved ? guard_judge_unresolved(rule, origin)
                                 : guard_judge(rule, origin->scheme, &peer->address, peer->is_own));
}

struct stream *pool_take(struct pool *pool, const struct connection_need *need) {
    list_each (link, &pool->offered) {
        struct pool_entry *entry = entry_of(link);
        if (entry->is_pending || (entry->is_shared ? need->avoids_shared : need->avoids_idle) ||
            !leads_there(&entry->route, need) ||
            !peer_is_permitted(&entry->route.peer, need->origin, need->rule))
            continue;
        struct stream *stream = entry->open(entry);
        if (stream) {
            stream->peer = entry->route.peer;
            return stream;
        }
    }
    return NULL;
}

static struct pool_entry *find(const struct list *entries, const struct connection_need *need,
                               bool is_pending) {
    list_each (link, entries)
        if (entry_of(link)->is_pending == is_pending && leads_there(&entry_of(link)->route, need))
            return entry_of(link);
    return NULL;
}

bool pool_wait(struct pool *pool, struct connection_need *need) {
    if (need->has_waited_in_vain || need->avoids_shared)
        return false;
    struct pool_entry *pending = find(&pool->offered, need, true);
    /* A reserved connection shows that the origin has only HTTP/1. */
    if (!pending && (pending = find(&pool->dialling, need, true)) && find(&pool->reserved, need, false))
        return false;
    if (pending)
        list_append(&pending->waiters, &need->link);
    return pending != NULL;
}

void pool_close_all(struct pool *pool) {
    pool->era++;
    resumption_forget_all(&pool->sessions);
    list_each (link, &pool->offered)
        retire(entry_of(link));
}
