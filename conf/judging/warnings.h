/* What is allowed in a policy, but is probably a mistake. */
#pragma once

#include "conf/model/policy.h"

/* Each warning starts with its file and line. */
string_vector policy_warnings(const struct policy *policy, struct arena *arena);
