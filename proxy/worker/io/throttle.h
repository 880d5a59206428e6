/* Two ways to keep one tenant from taking all of something. Zeroed ones are ready. */
#pragma once

#include "proxy/common/event/loop.h"

/* A token bucket. */
struct bucket {
    uint64_t full_at; /* in microseconds */
};

/* The cost and the burst are given as the microseconds that it takes to earn them. Returns false if the
 * bucket lacks the cost. */
bool bucket_take(struct bucket *bucket, uint64_t cost_us, uint64_t burst_us);

/* Lets a few through in each turn of the loop, for work that takes milliseconds. */
struct turnstile {
    unsigned passed;
    struct list waiters;
    struct task turn;
};

/* Returns whether the caller may go on in this turn. If not, the task is scheduled when it is worth asking
 * again. */
bool turnstile_pass(struct turnstile *turnstile, struct task *task);
void turnstile_close(struct turnstile *turnstile);
