/* Vault locks a role out after five failed logins, and forgets them 15 minutes after the last. This spaces
 * logins so that it never counts five, across all the proxies that share a `state` folder. */
#pragma once

#include "conf/model/policy.h"

struct lockout {
    int file; /* locked; -1 if there is no place for it */
    char proof[17];
};

/* False if it is too soon. Either way, lockout_leave() follows. */
bool lockout_enter(struct lockout *lockout, const struct policy *policy, struct slice proof,
                   struct error *error);
void lockout_record(const struct lockout *lockout, bool has_failed);
void lockout_leave(struct lockout *lockout);
