/* Adds the policy's `allow` and `deny`, and the rules of flags and grants, to the loader's profile. */
#pragma once

#include "conf/loading/loader.h"

value_reader read_allow_rules; /* no slot */
value_reader read_deny_rules;  /* no slot */
value_reader read_quiet_rules; /* no slot */
bool read_flag_rules(struct loader *loader);
bool read_granted_rule(struct loader *loader, const char *url);
