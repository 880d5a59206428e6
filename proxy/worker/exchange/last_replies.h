/* What origins last answered to each credential, for `status`. The keeper hears of it about once a second. */
#pragma once

#include "conf/model/policy.h"

/* For the final reply to a request under this rule. */
void last_replies_note(const struct rule *rule, unsigned status);
/* Tells the keeper now. It must be called before the policy changes, and at the loop's end. */
void last_replies_flush(void);
