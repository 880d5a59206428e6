/* What to tell a sandbox's operator about a refusal. The advice must work if it is followed, and where no
 * change would help, it says that. */
#pragma once

#include "proxy/worker/audit/audit.h"
#include "proxy/worker/tenant/tenant.h"

/* A zeroed one is empty. */
struct advice {
    struct buffer why;
    struct buffer rule; /* for --allow; empty if no such rule would help */
};

/* `detail` may be NULL. */
void advice_compose(struct advice *advice, const struct tenant *tenant, const struct attempt *attempt,
                    enum reason reason, const char *detail);
void advice_free(struct advice *advice);
#define AUTO_ADVICE __attribute__((cleanup(advice_free)))
