#include "proxy/worker/context/counters.h"

#include "conf/model/policy.h"

#include <stdalign.h>

const uint64_t duration_bounds_ms[] = {5, 25, 100, 250, 1000, 2500, 10000, 60000, 600000};

static struct counters { alignas(64) _Atomic uint64_t values[COUNTER_COUNT]; } all[WORKER_LIMIT];
static _Thread_local struct counters *own = all;

void counters_start(unsigned loop) {
    own = &all[loop];
}

uint64_t counter_own(unsigned counter) {
    return atomic_load_explicit(&own->values[counter], memory_order_relaxed);
}

/* Each counter has only one writer, so this needs no locked instruction. */
void counter_add(unsigned counter, int64_t amount) {
    atomic_store_explicit(&own->values[counter], counter_own(counter) + (uint64_t)amount,
                          memory_order_relaxed);
}

void counters_add_outcome(const struct outcome *outcome) {
    unsigned bucket = 0;
    while (bucket < DURATION_BUCKET_COUNT - 1 && outcome->milliseconds > duration_bounds_ms[bucket])
        bucket++;
    counter_add(COUNTER_DURATIONS + bucket, 1);
    counter_add(COUNTER_MILLISECONDS, (int64_t)outcome->milliseconds);
    counter_add(COUNTER_STATUSES + (outcome->status / 100 < STATUS_CLASS_COUNT ? outcome->status / 100 : 0),
                1);
    counter_add(COUNTER_FAILURES + outcome->failure, 1);
    counter_add(COUNTER_BYTES_UP, (int64_t)outcome->bytes_up);
    counter_add(COUNTER_BYTES_DOWN, (int64_t)outcome->bytes_down);
}

void counters_add_charge(const struct charge *charge) {
    counter_add(COUNTER_MODEL_CALLS, 1);
    counter_add(COUNTER_UNCOUNTED_CALLS, (int64_t)charge->is_uncounted);
    counter_add(COUNTER_INPUT_TOKENS, (int64_t)charge->counts.input);
    counter_add(COUNTER_CACHED_TOKENS, (int64_t)charge->counts.cached);
    counter_add(COUNTER_OUTPUT_TOKENS, (int64_t)charge->counts.output);
    counter_add(COUNTER_USD, (int64_t)charge->usd);
}

uint64_t counter_sum(unsigned counter) {
    uint64_t sum = 0;
    for (size_t i = 0; i < WORKER_LIMIT; i++)
        sum += atomic_load_explicit(&all[i].values[counter], memory_order_relaxed);
    return sum;
}
