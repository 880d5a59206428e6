#include "proxy/worker/io/throttle.h"

#include "base/memory.h"

enum {
    PASSES_PER_TURN = 8
};

bool bucket_take(struct bucket *bucket, uint64_t cost_us, uint64_t burst_us) {
    uint64_t now = loop_now() * 1000;
    uint64_t full_at = (bucket->full_at > now ? bucket->full_at : now) + cost_us;
    if (full_at > now + burst_us)
        return false;
    bucket->full_at = full_at;
    return true;
}

static void end_turn(struct task *task);

static void await_end_of_turn(struct task *task) {
    task->run = end_turn;
    task_schedule_write(task);
}

/* This task runs among the turn's writes, so the tasks that it wakes run in the next turn. */
static void end_turn(struct task *task) {
    struct turnstile *turnstile = CONTAINER_OF(task, struct turnstile, turn);
    turnstile->passed = 0;
    for (int i = 0; i < PASSES_PER_TURN && list_first(&turnstile->waiters); i++)
        task_schedule(CONTAINER_OF(list_first(&turnstile->waiters), struct task, link));
    if (list_first(&turnstile->waiters)) {
        task->run = await_end_of_turn;
        task_schedule(task);
    }
}

bool turnstile_pass(struct turnstile *turnstile, struct task *task) {
    if (!list_is_linked(&turnstile->turn.link))
        await_end_of_turn(&turnstile->turn);
    if (turnstile->passed == PASSES_PER_TURN) {
        task_wait_in(&turnstile->waiters, task);
        return false;
    }
    turnstile->passed++;
    return true;
}

void turnstile_close(struct turnstile *turnstile) {
    task_cancel(&turnstile->turn);
}
