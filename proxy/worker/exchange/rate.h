/* Enforces `rate`, on rules and on secrets. The keeper has the counts, so this loop asks it. Each tenant and
 * rule has one question out at a time, and the requests that come meanwhile share the next one. */
#pragma once

#include "base/control.h"
#include "conf/model/policy.h"
#include "conf/model/reason.h"
#include "proxy/common/event/loop.h"

/* A request's place in the queue, and then the answer. It starts zeroed. */
struct rate_claim {
    enum reason reason;
    uint64_t wait_ms;

    /* Private. */
    bool is_decided;
    struct list link;
    struct task *task;
};

/* Whether the claim has its answer; the request is then counted under all of its rates, or under none if one
 * refuses. If not, the task is scheduled when it has. */
bool rate_await(const struct rule *rule, const char *tenant, struct rate_claim *claim, struct task *task);
void rate_withdraw(struct rate_claim *claim);

void rates_on_answer(const struct control_message *answer);
/* Call this for a new policy, under which each waiting request must ask again, and at the loop's end. */
void rates_forget(void);
