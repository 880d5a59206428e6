#include "proxy/keeper/secrets/masked.h"

#include "base/system.h"
#include "proxy/keeper/secrets/vault/lease.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define INHERITED "an earlier proxy's "

enum {
    SOURCE_LIMIT = 2048,          /* a successor gets this much of a source's name, to fit a message */
    RETIRED_LIMIT = 256,          /* for each source */
    CLOCK_SKEW_MS = 60 * MINUTES, /* an origin may take a token for a while after it has expired */
};

struct masked {
    struct list link;
    uint64_t serial;
    struct buffer pairs;
    char *source;
    uint64_t expires_at; /* 0 if that is unknown */
    char *lease_record;  /* a file that is there until the lease is revoked; or NULL */
};

static struct masked *masked_of(struct list *link) {
    return CONTAINER_OF(link, struct masked, link);
}

static void tell(const struct secret_store *store, uint64_t serial, struct slice pairs) {
    struct control_number number;
    store->handler(store->owner,
                   &(struct control_message){CONTROL_SECRETS,
                                             {[2] = pairs, [3] = control_format_number(&number, serial)}});
}

static void release(struct masked *value) {
    list_remove(&value->link);
    buffer_free(&value->pairs);
    free(value->source);
    free(value->lease_record);
    free(value);
}

static void forget(struct secret_store *store, struct masked *value) {
    tell(store, value->serial, SLICE(""));
    release(value);
}

static bool is_known_to_live(const struct masked *value) {
    bool is_revoked = value->lease_record && access(value->lease_record, F_OK) < 0 && errno == ENOENT;
    return clock_now() < value->expires_at && !is_revoked;
}

/* Forgets retired values that expired long ago and, while the source is over its limit, its oldest ones that
 * are not known to be valid. Returns whether the source is within the limit. */
static bool make_room(struct secret_store *store, const char *source) {
    size_t count = 0;
    list_each (link, &store->retired_values)
        count += strcmp(masked_of(link)->source, source) == 0;
    list_each (link, &store->retired_values) {
        struct masked *value = masked_of(link);
        bool is_own = strcmp(value->source, source) == 0;
        if ((value->expires_at && clock_now() > value->expires_at + CLOCK_SKEW_MS) ||
            (is_own && count > RETIRED_LIMIT && !is_known_to_live(value))) {
            forget(store, value);
            count -= is_own;
        }
    }
    return count <= RETIRED_LIMIT;
}

static struct masked *masked_new(struct secret_store *store, const char *source, struct slice pairs) {
    struct masked *value = memory_new(sizeof *value);
    *value = (struct masked){
        .serial = ++store->moment, .pairs.is_secret = true, .source = memory_format("%s", source)};
    buffer_append(&value->pairs, pairs);
    return value;
}

/* Returns a retired value with the same text, or NULL. Leased values never match, since each has its own
 * record to watch. */
static struct masked *find_same(const struct secret_store *store, const struct masked *value) {
    list_each (link, &store->retired_values)
        if (!masked_of(link)->lease_record && !value->lease_record &&
            slice_equals(buffer_slice(&masked_of(link)->pairs), buffer_slice(&value->pairs)))
            return masked_of(link);
    return NULL;
}

void masked_retire(struct slot *slot) {
    struct secret_store *store = slot->store;
    struct masked *value = slot->masked;
    if (!value)
        return;
    slot->masked = NULL;
    struct masked *same = find_same(store, value);
    if (same) {
        value->expires_at = MAX(value->expires_at, same->expires_at);
        forget(store, same);
    }
    list_append(&store->retired_values, &value->link);
    make_room(store, slot->secret->source);
}

uint64_t masked_note(struct slot *slot, struct slice pairs) {
    if (slot->masked && !slice_equals(buffer_slice(&slot->masked->pairs), pairs))
        masked_retire(slot);
    if (!slot->masked)
        slot->masked = masked_new(slot->store, slot->secret->source, pairs);
    slot->masked->expires_at = slot->expires_at;
    free(slot->masked->lease_record);
    slot->masked->lease_record = slot->lease ? memory_format("%s", slot->lease->path) : NULL;
    return slot->masked->serial;
}

bool masked_is_full(struct secret_store *store, const struct secret *secret) {
    return !make_room(store, secret->source);
}

static struct masked *present_value(struct list *slot) {
    return CONTAINER_OF(slot, struct slot, link)->masked;
}

void secret_store_replay(const struct secret_store *store) {
    list_each (link, &store->retired_values)
        tell(store, masked_of(link)->serial, buffer_slice(&masked_of(link)->pairs));
    list_each (link, &store->slots)
        if (present_value(link))
            tell(store, present_value(link)->serial, buffer_slice(&present_value(link)->pairs));
}

static void bequeath(const struct masked *value, secret_handler *handler, void *owner) {
    struct control_number expiry;
    handler(owner, &(struct control_message){CONTROL_MASKED,
                                             {slice_first(slice_of(value->source), SOURCE_LIMIT),
                                              control_format_number(&expiry, value->expires_at),
                                              buffer_slice(&value->pairs), slice_of(value->lease_record)}});
}

void secret_store_bequeath(const struct secret_store *store, secret_handler *handler, void *owner) {
    list_each (link, &store->retired_values)
        bequeath(masked_of(link), handler, owner);
    list_each (link, &store->slots)
        if (present_value(link))
            bequeath(present_value(link), handler, owner);
}

/* Inherited values get a source name of their own. Otherwise the leases that the predecessor still holds
 * would count against this proxy's limit. */
void secret_store_inherit(struct secret_store *store, const struct control_message *message) {
    struct slice source = message->fields[0];
    slice_take_prefix(&source, SLICE(INHERITED));
    AUTO_FREE char *name = memory_format(INHERITED "%.*s", SLICE_ARGS(source));
    struct masked *value = masked_new(store, name, message->fields[2]);
    slice_to_number(message->fields[1], INT64_MAX, &value->expires_at);
    if (message->fields[3].length)
        value->lease_record = memory_format("%.*s", SLICE_ARGS(message->fields[3]));
    struct masked *same = find_same(store, value);
    if (same) {
        same->expires_at = MAX(same->expires_at, value->expires_at);
        release(value);
        return;
    }
    tell(store, value->serial, message->fields[2]);
    list_append(&store->retired_values, &value->link);
    if (!is_known_to_live(value))
        make_room(store, name);
}

void masked_free(struct secret_store *store) {
    list_each (link, &store->retired_values)
        release(masked_of(link));
}
