/* How much a call to a model must reserve, and how far its output must be capped to fit a budget. */
#pragma once

#include "proxy/common/model_call.h"

struct appraisal {
    struct call_bounds bounds;
    const char *tiers;
    bool has_price;
    struct price price; /* zeroed without one */
};

struct estimate {
    bool fits;
    /* If it does not fit, the least that it would take. Else the most, which with input that the server adds
     * may be more than is left. */
    struct spend amount;
    struct token_counts counts; /* that amount as input and output */
    uint64_t cap;               /* 0 if the request can stay as it is */
};

/* `left` is what the budgets have not spent, whatever is in flight. */
struct estimate estimate_call(const struct appraisal *call, struct spend left);
