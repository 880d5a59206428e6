/* This loop's dealings with the keeper about calls to models: it reserves before one, and reports after. */
#pragma once

#include "base/control.h"
#include "conf/model/reason.h"
#include "conf/model/rule.h"
#include "proxy/common/event/loop.h"
#include "proxy/worker/meter/request.h"

/* One call. It starts zeroed, and claim_describe() comes first. */
struct claim {
    bool is_answered;
    enum reason reason;
    char *why; /* may be NULL */
    uint64_t cap;

    /* Private. */
    struct model_call call;
    struct tiers tiers;
    bool may_cache_long;
    struct buffer secrets;
    struct control_number serial; /* "" unless it has asked to reserve */
    struct task *task;
};

void claim_describe(struct claim *claim, const struct rule *rule, const char *tenant, struct slice model);
/* The task is scheduled when the claim has its answer. */
void claim_reserve(struct claim *claim, const struct call_request *request, const struct host *host,
                   struct task *task);
static inline bool claim_has_asked(const struct claim *claim) {
    return claim->serial.digits[0];
}
/* Reports the call's end, and zeroes the claim. `tally` is NULL for a call that was not billed. */
void claim_end(struct claim *claim, const char *request_id, const struct host *host,
               const struct tally *tally);

/* Whether the keeper is keeping up with the reports. If not, the task is scheduled when it is. */
bool claims_await_room(struct task *task);
void claims_on_message(const struct control_message *message);
void claims_free(void);
