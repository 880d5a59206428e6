#include "proxy/worker/ingress/tenancy.h"

#include "proxy/worker/auth/credentials.h"
#include "proxy/worker/context/config.h"
#include "proxy/worker/exchange/exchange.h"
#include "proxy/worker/io/heap.h"

void tenancy_end(struct tenant *tenant) {
    tenant->is_ended = true;
    exchanges_abort(tenant);
    pool_close_all(&tenant->pool);
    credentials_forget_tenant(tenant->name);
    tenant_release(tenant);
}

static void apply_new_rules(struct tenant *tenant) {
    pool_close_all(&tenant->pool); /* the roots, the parent or a certificate may have changed */
    exchanges_judge_again(tenant);
}

void tenancy_use_policy(void) {
    heap_set_limit(worker_policy()->memory);
    budgets_set_memory_limit(worker_policy()->memory, heap_note_use);
    tenants_choose_profiles(apply_new_rules);
}
