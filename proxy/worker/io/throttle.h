/* Two ways to keep one tenant from taking all of something. Zeroed ones are ready. */
#pragma once

#include "proxy/common/event/loop.h"

/* A token bucket. */
struct bucket {
    uint64_t full_at; /* in microseconds */
};

/* `burst_us` and `cost_us` are in the time that it takes to earn them. */
bool bucket_take(struct bucket *bucket, uint64_t cost_us, uint64_t burst_us);

/* Lets a few through in each turn of the loop, for work that takes milliseconds. */
struct turnstile {
    unsigned passed;
    struct list waiters;
    struct task turn;
};

/* If not, the task is scheduled when it is worth asking again. */
bool turnstile_pass(struct turnstile *turnstile, struct task *task);
void turnstile_close(struct turnstile *turnstile);
