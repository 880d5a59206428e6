#include "proxy/worker/ingress/tenancy.h"

#include "proxy/worker/auth/credentials.h"
#include "proxy/worker/context/config.h"
#include "proxy/worker/exchange/exchange.h"
#include "proxy/worker/io/heap.h"
#include "proxy/worker/tenant/stand_ins.h"

void tenancy_end(struct tenant *tenant) {
    tenant->is_ended = true;
    exchanges_abort(tenant);
    pool_close_all(&tenant->pool);
    credentials_forget_tenant(tenant->name);
    stand_ins_forget(tenant->name);
    tenant_release(tenant);
}

static void apply_new_rules(struct tenant *tenant) {
    pool_close_all(&tenant->pool); /* the roots, the parent or a certificate may have changed */
    exchanges_judge_again(tenant, false);
}

static void apply_new_grants(struct tenant *tenant) {
    exchanges_judge_again(tenant, true);
}

void tenancy_use_policy(bool only_grants_differ) {
    heap_set_limit(worker_policy()->memory);
    budgets_set_memory_limit(worker_policy()->memory, heap_note_use);
    tenants_choose_profiles(only_grants_differ ? apply_new_grants : apply_new_rules);
}
