/* Referring to a profile by its name. It works before the profiles are read. */
#pragma once

#include "conf/loading/loader.h"

/* The policy's `profiles`, or an empty node if that is not a mapping. */
const struct node *named_profiles(const struct loader *loader);
value_reader read_profile_name; /* const char * */
