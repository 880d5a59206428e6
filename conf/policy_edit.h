/* Adds a rule to a policy's text, and leaves its comments and layout as they are. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* `rule` is one line of JSON, and `profile` is "" for the top level. The new text lives in the arena. This
 * fails unless the rule is the only change, which it would not be in a list that an alias shares. */
bool policy_text_add_rule(struct arena *arena, struct slice *text, const char *profile, const char *rule,
                          struct error *error);
