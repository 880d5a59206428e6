/* The address guard: whether a request that a rule allows may go to a given address. */
#pragma once

#include "base/url.h"
#include "conf/model/policy.h"
#include "conf/model/reason.h"

/* `is_own` says that the address is one of this machine's. */
enum reason guard_judge(const struct rule *rule, enum scheme scheme, const struct address *address,
                        bool is_own);
/* Whether a connection to one of this machine's own addresses would reach a `listen` address. */
bool guard_is_listener(const struct policy *policy, const struct endpoint *own);

/* Like guard_judge(), for a name that only the parent proxy can resolve. */
enum reason guard_judge_unresolved(const struct rule *rule, const struct origin *origin);
