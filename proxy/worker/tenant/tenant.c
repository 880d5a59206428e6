#include "proxy/worker/tenant/tenant.h"

#include "proxy/worker/context/config.h"
#include "proxy/worker/context/keeper_link.h"
#include "proxy/worker/io/budget.h"
#include "proxy/worker/upstream/peers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

static _Thread_local struct list tenants;

static void choose_profile(struct tenant *tenant) {
    const struct policy *policy = worker_policy();
    const struct profile *profile =
        tenant->access == ACCESS_NONE
            ? NULL
            : policy_profile_with_grants(policy, slice_of(tenant->profile_name), slice_of(tenant->name));
    tenant->profile = !profile ? &policy->empty_profile : tenant->names ? profile->for_containers : profile;
}

struct tenant *tenant_new(struct slice name, struct slice profile, enum access access) {
    struct tenant *tenant = memory_new(sizeof *tenant);
    slice_to_string(slice_first(name, NETWORK_NAME_LIMIT), tenant->name, sizeof tenant->name);
    slice_to_string(slice_first(profile, NETWORK_NAME_LIMIT), tenant->profile_name,
                    sizeof tenant->profile_name);
    tenant->access = access;
    tenant->budget = budget_new(BUDGET_HELD_LIMIT);
    tenant->pool.budget = budget_new(BUDGET_CONNECTIONS_LIMIT);
    choose_profile(tenant);
    list_append(&tenants, &tenant->link);
    return tenant_hold(tenant);
}

void tenant_name_container(struct tenant *tenant, struct slice names) {
    tenant->names = memory_format("%.*s", SLICE_ARGS(names));
    choose_profile(tenant);
}

struct tenant *tenant_hold(struct tenant *tenant) {
    tenant->references++;
    return tenant;
}

void tenant_release(struct tenant *tenant) {
    if (--tenant->references)
        return;
    budget_release(tenant->budget);
    budget_release(tenant->pool.budget);
    turnstile_close(&tenant->handshakes);
    table_free(&tenant->learned);
    list_remove(&tenant->link);
    peer_source_free(tenant->pool.peers);
    free(tenant->names);
    free(tenant);
}

bool tenant_is_valid(const struct tenant *tenant) {
    return !tenant->is_ended && tenant->access != ACCESS_NONE &&
           (tenant->access != ACCESS_TOKEN || (uint64_t)time(NULL) < tenant->expires);
}

void tenants_choose_profiles(void (*then)(struct tenant *tenant)) {
    list_each (link, &tenants) {
        struct tenant *tenant = CONTAINER_OF(link, struct tenant, link);
        choose_profile(tenant);
        then(tenant);
    }
}

void tenants_report_counts(struct slice serial) {
    list_each (link, &tenants) {
        const struct tenant *tenant = CONTAINER_OF(link, struct tenant, link);
        AUTO_FREE char *counts =
            memory_format("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, tenant->counts.connections,
                          tenant->counts.open, tenant->counts.allowed, tenant->counts.denied);
        if (!tenant->is_ended)
            keeper_link_send(&(struct control_message){CONTROL_COUNTS,
                                                       {serial, slice_of(tenant->name), slice_of(counts)}});
    }
}

struct tenant *tenants_find_sandbox(struct slice name) {
    list_each (link, &tenants) {
        struct tenant *tenant = CONTAINER_OF(link, struct tenant, link);
        if (tenant->access == ACCESS_SANDBOX && !tenant->is_ended &&
            slice_equals(name, slice_of(tenant->name)))
            return tenant;
    }
    return NULL;
}

void tenants_note_entry(struct slice sandbox, bool is_awaited) {
    struct tenant *tenant = tenants_find_sandbox(sandbox);
    if (!tenant)
        return;
    tenant->is_entered = true;
    tenant->is_awaited |= is_awaited;
}
