/* The policy's `profiles`. The top level is read as a profile too, and so is each sandbox with grants. */
#pragma once

#include "conf/loading/loader.h"

extern const struct shape profiles_shape;

/* Reads the top level's own rules and sandbox, then `profiles`, then the grants. */
bool read_all_profiles(struct loader *loader, const struct node *root);
