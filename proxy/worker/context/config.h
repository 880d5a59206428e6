/* The policy that this loop works under. The loops share one copy, and each moves to a new one when it reads
 * of it. */
#pragma once

#include "base/control.h"
#include "conf/model/policy.h"

/* Before any loop starts. A private proxy ignores the policy's `listen`. */
void worker_config_set_shared(bool is_shared);
bool worker_has_listeners(void);

/* Takes a CONTROL_POLICY; the first loop to do so loads it. `adapt` runs under the new policy, while the old
 * one is still loaded. */
bool worker_config_switch(const struct control_message *message, void (*adapt)(void), struct error *error);
void worker_config_release(void); /* at the loop's end */

uint64_t worker_policy_serial(void);
/* These two are valid until the loop next reads from the keeper. */
const struct policy *worker_policy(void);
struct slice worker_extra_roots(void); /* upstream.ca */
