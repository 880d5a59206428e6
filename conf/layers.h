/* Private to conf/: the layers of a policy's source. They add to the profile that takes flags, after the
 * user's own keys and before the flags.
 *
 * A layer only fills what the user's policy leaves open. Its secrets have names of their own, as
 * "agent:NAME". A preset that is there already is not added again. Where an earlier rule with a key or a
 * limit matches a request, that rule decides, however specific the layer's is. Of two limits on the sandbox
 * the stricter holds, and of two other settings the user's. */
#pragma once

#include "conf/loading/loader.h"

/* Parses the layers and reads their secrets. Call it once, before the profiles are read. */
bool policy_layers_begin(struct loader *loader);
bool policy_layers_name_image(const struct loader *loader);
bool policy_layers_add_to_profile(struct loader *loader);
