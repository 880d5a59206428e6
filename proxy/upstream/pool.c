#include "proxy/upstream/pool.h"

#include "conf/guard.h"

enum {
    IDLE_CONNECTION_LIMIT = 256
};

void pool_remove(struct pool_entry *entry) {
    if (!list_is_linked(&entry->link))
        return;
    list_remove(&entry->link);
    entry->pool->count--;
}

static void close_entry(struct list *link) {
    struct pool_entry *entry = CONTAINER_OF(link, struct pool_entry, link);
    pool_remove(entry);
    entry->stream->operations->release(entry->stream);
}

void pool_put(struct pool_entry *entry) {
    struct pool *pool = entry->pool;
    if (pool->count == IDLE_CONNECTION_LIMIT)
        close_entry(list_last(&pool->idle));
    /* Appending before the first puts it at the front. */
    struct list *first = list_first(&pool->idle);
    list_append(first ? first : &pool->idle, &entry->link);
    pool->count++;
}

struct stream *pool_take(struct pool *pool, const struct origin *origin, const struct rule *rule) {
    list_each (link, &pool->idle) {
        struct pool_entry *entry = CONTAINER_OF(link, struct pool_entry, link);
        const struct route *route = &entry->route;
        if (route->origin.port == origin->port && route->origin.scheme == origin->scheme &&
            host_equals(&route->origin.host, &origin->host) &&
            !guard_judge(rule, origin->scheme, &route->address, route->is_own_address)) {
            pool_remove(entry);
            return entry->stream;
        }
    }
    return NULL;
}

void pool_close_all(struct pool *pool) {
    list_each (link, &pool->idle)
        close_entry(link);
}
