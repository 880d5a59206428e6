#include "proxy/keeper/secrets/store.h"

#include "base/system.h"
#include "conf/load.h"
#include "proxy/common/json.h"
#include "proxy/keeper/secrets/fetch/value.h"
#include "proxy/keeper/secrets/masked.h"

#include <stdlib.h>

static struct slot *slot_of(struct list *link) {
    return CONTAINER_OF(link, struct slot, link);
}

struct slot *slot_for(struct secret_store *store, const struct secret *secret, const char *tenant) {
    char *key = memory_format("%s\n%s", secret->source, tenant);
    struct slot *slot = table_get(&store->by_key, NULL, slice_of(key));
    if (slot) {
        free(key);
        return slot;
    }
    slot = memory_new(sizeof *slot);
    *slot = (struct slot){.store = store,
                          .secret = secret->first_of_source,
                          .key = key,
                          .tenant = key + strlen(secret->source) + 1};
    slot_start_timers(slot);
    table_put(&store->by_key, NULL, slice_of(key), slot);
    list_append(&store->slots, &slot->link);
    return slot;
}

static void slot_free(struct slot *slot) {
    slot_end(slot);
    table_remove(&slot->store->by_key, NULL, slice_of(slot->key));
    list_remove(&slot->link);
    free(slot->key);
    free(slot);
}

struct secret_store *secret_store_new(struct event_base *base, secret_handler *handler, void *owner,
                                      struct error *error) {
    struct jobs *jobs = jobs_new(base, error);
    if (!jobs)
        return NULL;
    json_wipe_when_freed();
    struct secret_store *store = memory_new(sizeof *store);
    *store = (struct secret_store){
        .base = base, .handler = handler, .owner = owner, .jobs = jobs, .upkeep = upkeep_new(base, jobs)};
    return store;
}

void secret_store_use_policy(struct secret_store *store, struct policy *policy, bool has_same_secrets) {
    AUTO_TABLE struct table sources = {0};
    vector_each (secret, &policy->secrets)
        if ((*secret)->first_of_source == *secret)
            table_put(&sources, NULL, slice_of((*secret)->source), *secret);
    list_each (link, &store->slots) {
        struct slot *slot = slot_of(link);
        const struct secret *same = table_get(&sources, NULL, slice_of(slot->secret->source));
        if (!same) {
            slot_free(slot);
            continue;
        }
        slot->secret = same;
        if (has_same_secrets)
            continue;
        slot->retry_at = 0;
        if (!slot->expires_at) /* the new policy may have a shorter `refresh`, or want another field */
            slot->fresh_until = 0;
    }
    struct policy *old = store->policy;
    upkeep_use_policy(store->upkeep, store->policy = policy);
    if (old)
        jobs_retire_policy(store->jobs, old);
}

/* A tenant gets a slot of its own only after a fetch for the shared slot has shown that the source issues a
 * value for each tenant. */
static struct slot *choose_slot(struct secret_store *store, const struct secret *secret, const char *tenant) {
    struct slot *shared = slot_for(store, secret, "");
    return shared->is_personal && tenant[0] ? slot_for(store, secret, tenant) : shared;
}

void secret_store_request(struct secret_store *store, const struct secret *secret, const char *tenant) {
    struct slot *slot = choose_slot(store, secret, tenant);
    if (slot->is_personal)
        slot_announce(slot, &slot->value, 0);
    else
        slot_request(slot);
}

void secret_store_reject(struct secret_store *store, const struct secret *secret, const char *tenant) {
    slot_reject(choose_slot(store, secret, tenant));
}

void secret_store_end_tenant(struct secret_store *store, const char *tenant) {
    list_each (link, &store->slots)
        if (tenant[0] && strcmp(slot_of(link)->tenant, tenant) == 0)
            slot_free(slot_of(link));
}

void secret_store_report(const struct secret_store *store,
                         void (*visit)(const struct secret_report *report, void *context), void *context) {
    uint64_t now = clock_now();
    list_each (link, &store->slots) {
        const struct slot *slot = slot_of(link);
        for (const struct secret *secret = slot->secret; secret && slot->concluded_at;
             secret = secret->next_of_source) {
            AUTO_BUFFER struct buffer value = {.is_secret = true};
            struct error ignored;
            bool has_value = (now < slot->usable_until || !slot->failures) &&
                             secret_extract(secret, buffer_slice(&slot->value), &value, &ignored);
            visit(&(struct secret_report){.secret = secret,
                                          .tenant = slot->tenant,
                                          .error = slot->error.text[0] && (slot->failures || !has_value)
                                                       ? slot->error.text
                                                       : NULL,
                                          .has_value = has_value,
                                          .is_personal = slot->is_personal,
                                          .age_ms = now - slot->fetched_at,
                                          .left_ms = slot->expires_at > now ? slot->expires_at - now : 0},
                  context);
        }
    }
}

bool secret_store_free(struct secret_store *store) {
    if (!store)
        return true;
    list_each (link, &store->slots)
        slot_free(slot_of(link));
    masked_free(store);
    if (!jobs_drain(store->jobs))
        return false;
    upkeep_log_out(store->upkeep);
    if (!jobs_drain(store->jobs))
        return false;
    upkeep_free(store->upkeep);
    jobs_free(store->jobs);
    table_free(&store->by_key);
    policy_free(store->policy);
    free(store);
    return true;
}
