/* What the worker counts. Each loop adds to its own, and any can read the sums. */
#pragma once

#include "conf/model/reason.h"
#include "proxy/common/model_call.h"

#include <stdatomic.h>
#include <stdint.h>

enum {
    DURATION_BUCKET_COUNT = 10,
    STATUS_CLASS_COUNT = 6
};

extern const uint64_t duration_bounds_ms[DURATION_BUCKET_COUNT - 1];

enum counter {
    COUNTER_DECISIONS,                                   /* + a reason */
    COUNTER_FAILURES = COUNTER_DECISIONS + REASON_COUNT, /* + a reason */
    COUNTER_STATUSES = COUNTER_FAILURES + REASON_COUNT,  /* + a status's first digit; 0 for none */
    COUNTER_DURATIONS = COUNTER_STATUSES + STATUS_CLASS_COUNT,
    COUNTER_MILLISECONDS = COUNTER_DURATIONS + DURATION_BUCKET_COUNT,
    COUNTER_BYTES_UP,
    COUNTER_BYTES_DOWN,
    COUNTER_OPEN_REQUESTS,
    COUNTER_CONNECTIONS,
    COUNTER_SANDBOXES, /* every loop counts each */
    COUNTER_HTTP2_STREAMS,
    COUNTER_AUDIT_FAILING,
    COUNTER_RELOAD_FAILING,
    COUNTER_MODEL_CALLS,
    COUNTER_UNCOUNTED_CALLS,
    COUNTER_INPUT_TOKENS,
    COUNTER_CACHED_TOKENS,
    COUNTER_OUTPUT_TOKENS,
    COUNTER_USD,
    COUNTER_COUNT,
};

/* How an exchange ended. */
struct outcome {
    unsigned status; /* 0 if the client got none */
    enum reason failure;
    const char *detail;
    uint64_t bytes_up;
    uint64_t bytes_down;
    uint64_t milliseconds;
};

void counters_start(unsigned loop);
void counter_add(unsigned counter, int64_t amount);
void counters_add_outcome(const struct outcome *outcome);
void counters_add_charge(const struct charge *charge);
uint64_t counter_own(unsigned counter);
uint64_t counter_sum(unsigned counter);
