/* The worker process: it parses all traffic, has no privilege, and opens no secret store.
 * Each of its threads runs one loop, with its own channel to the keeper. */
#pragma once

#include "base/control.h"
#include "conf/model/policy.h"

/* Runs until the keeper hangs up. A count of 0 is for a private proxy, which has one loop. */
bool worker_run(unsigned loop_count, struct error *error);

uint64_t worker_policy_serial(void);
/* These two are valid until the loop next reads from the keeper. */
const struct policy *worker_policy(void);
struct slice worker_extra_roots(void);

bool worker_has_listeners(void); /* a private proxy ignores `listen` */
void worker_tell_keeper(const struct control_message *message);
void worker_offer_keeper(const struct control_message *message); /* see channel_offer() */
