/* `rate` and `concurrent`. All loops count in one place, so the limits are exact. */
#pragma once

#include "conf/policy.h"
#include "conf/reason.h"

/* What an open request holds. A zeroed one holds nothing. */
struct ticket {
    struct tally *tally;
};

/* Counts the request under its rule's limits and its secrets', or under none if one refuses. */
enum reason quota_take(const struct rule *rule, const char *tenant, struct ticket *ticket, uint64_t *wait_ms);
void quota_return(struct ticket *ticket);
void quotas_free(void); /* after all loops have ended */
