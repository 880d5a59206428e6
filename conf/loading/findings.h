/* Private to conf/: what presets learn from the caller's variables and tools. See `struct policy_source`. */
#pragma once

#include "conf/loading/loader.h"

/* Adds what it finds to `found`. The strings must live in the policy's arena. */
typedef bool finder(struct loader *loader, const void *context, string_vector *found);

/* Gives the findings on a topic. They come from the policy's source if that has them. Otherwise `find` is
 * called, once for each topic and profile, and its findings are recorded in the policy. */
bool findings_get(struct loader *loader, const char *topic, finder *find, const void *context,
                  string_vector *found);
