/* Which of a layer's allow rules are left out, because they could go round an earlier rule in a way that the
 * matcher does not see: by a tunnel, by another scheme or port, or by taking its key elsewhere. */
#pragma once

#include "conf/judging/rule_url.h"
#include "conf/loading/loader.h"

/* If it is left out, the policy gets a note that says why. */
bool layer_rule_yields(struct loader *loader, const struct rule *rule, const struct rule_url *parsed);
/* A rule of the user's with a key or a limit that is sure to decide all below this URL; or NULL. */
const struct rule *find_governing_rule(struct loader *loader, const struct rule_url *parsed);
