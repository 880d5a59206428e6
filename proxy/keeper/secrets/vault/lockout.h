/* Vault locks a role out after five failed logins, and forgets the failures 15 minutes after the last. This
 * spaces logins out so that Vault never counts five, across all the proxies that share a `state` folder. */
#pragma once

#include "conf/model/policy.h"

struct lockout {
    int file; /* the locked record of failures, or -1 if it cannot be opened */
    char proof[17];
};

/* Returns false if it is too soon for another login. Call lockout_leave() afterwards in either case. */
bool lockout_enter(struct lockout *lockout, const struct policy *policy, struct slice proof,
                   struct error *error);
void lockout_record(const struct lockout *lockout, bool has_failed);
void lockout_leave(struct lockout *lockout);
