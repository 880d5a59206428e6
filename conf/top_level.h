/* The keys at a policy's top level, for the loader and the schema. */
#pragma once

#include "conf/loading/loader.h"

/* The target is a struct policy. The keys that have no reader are read by read_all_profiles(). */
extern const struct key policy_keys[];
