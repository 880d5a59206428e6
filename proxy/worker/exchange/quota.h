/* Enforces `concurrent`. All loops count in one place, so the limit is exact. During an upgrade two workers
 * run at once, so each also shows its counts in a lane of shared memory and adds those of the other lanes. */
#pragma once

#include "base/control.h"
#include "conf/model/policy.h"

/* What an open request holds. A zeroed one holds nothing. */
struct ticket {
    bool is_taken;
    struct tally *tally; /* NULL under a rule with no limit */
};

/* Takes a CONTROL_OPEN_COUNTS, before the loop's first request. */
void quotas_share(const struct control_message *message);
/* False if the tenant has as many open as the rule allows. A ticket that is taken already stays as it is. */
bool quota_take(const struct rule *rule, const char *tenant, struct ticket *ticket);
void quota_return(struct ticket *ticket);
void quotas_free(void); /* after all loops have ended */
