/* Private to conf/: what presets learn from the caller's variables and tools. See `struct policy_source`. */
#pragma once

#include "conf/loading/loader.h"

/* Adds to `found`, in the policy's arena. */
typedef bool finder(struct loader *loader, const void *context, string_vector *found);

/* Calls `find` once for a topic, unless the source already has the findings. */
bool findings_get(struct loader *loader, const char *topic, finder *find, const void *context,
                  string_vector *found);
