/* Words that a policy and a command line spell in the same way. */
#pragma once

#include "base/slice.h"

/* Takes true, false, yes, no, on and off, in any letter case. */
bool boolean_parse(struct slice text, bool *value);
bool variable_name_is_valid(struct slice name);
