#include "proxy/ways/tenant.h"

#include "proxy/exchange/exchange.h"
#include "proxy/io/budget.h"

#include <stdlib.h>
#include <time.h>

struct tenant *tenant_new(struct slice name, enum access access) {
    struct tenant *tenant = memory_new(sizeof *tenant);
    slice_to_string(slice_first(name, NETWORK_NAME_LIMIT), tenant->name, sizeof tenant->name);
    tenant->access = access;
    tenant->budget = budget_new();
    return tenant_hold(tenant);
}

struct tenant *tenant_hold(struct tenant *tenant) {
    tenant->references++;
    return tenant;
}

void tenant_release(struct tenant *tenant) {
    if (--tenant->references)
        return;
    budget_release(tenant->budget);
    free(tenant);
}

void tenant_end(struct tenant *tenant) {
    tenant->is_ended = true;
    exchanges_abort(tenant);
    pool_close_all(&tenant->pool);
    tenant_release(tenant);
}

bool tenant_is_valid(const struct tenant *tenant) {
    return !tenant->is_ended && tenant->access != ACCESS_NONE &&
           (tenant->access != ACCESS_TOKEN || (uint64_t)time(NULL) < tenant->expires);
}
