#pragma once

#include "conf/loading/loader.h"

extern const struct shape budget_shape;
value_reader read_budget; /* struct spending_limit */
value_reader read_meter;  /* enum meter */
value_reader read_tokens; /* uint64_t, above 0 */

/* Checks the rules from `first` on, which one rule of the policy has just added to the profile. A budget that
 * none of them can meter would limit nothing. */
bool budget_check_rules(struct loader *loader, const struct node *node, size_t first);

bool secrets_have_same_source(const struct secret *a, const struct secret *b);
/* A budget is the key's, so it also holds for each secret that has none and reads the same source. That
 * includes the secrets that presets imply. */
void budget_share_among_secrets(const struct policy *policy);
