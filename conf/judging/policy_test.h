/* The `tests` that a policy has of itself. */
#pragma once

#include "conf/model/policy.h"

bool policy_test_run(const struct policy *policy, const struct policy_test *test, struct error *error);
