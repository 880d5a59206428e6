/* What happens to a tenant's open work when its access ends or its rules change. */
#pragma once

#include "proxy/worker/tenant/tenant.h"

/* Ends its exchanges, closes its connections, and releases the reference from tenant_new(). */
void tenancy_end(struct tenant *tenant);
/* Moves every tenant to worker_policy(). The old policy must still be loaded. If only grants differ,
 * connections to origins stay in their pools. */
void tenancy_use_policy(bool only_grants_differ);
