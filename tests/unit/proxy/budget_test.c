#include "proxy/worker/io/budget.h"
#include "tests/unit/support.h"

enum {
    SHARE_COUNT = 8,
    QUARTER = BUDGET_HELD_LIMIT / 4,
};

static struct budget *budget;
static struct share shares[SHARE_COUNT];
static size_t evictions;

static void count_eviction(struct share *share) {
    evictions++;
}

static void join(struct share *share) {
    *share = (struct share){.evict = count_eviction};
    share_join(share, budget);
}

static void set_up(void) {
    budget = budget_new(BUDGET_HELD_LIMIT);
    for (size_t i = 0; i < SHARE_COUNT; i++)
        join(&shares[i]);
}

/* The shares outlive the first reference, as streams outlive their tenant. */
static void tear_down(void) {
    budget_release(budget);
    for (size_t i = 0; i < SHARE_COUNT; i++)
        share_leave(&shares[i]);
}

TestSuite(budget, .init = set_up, .fini = tear_down);

Test(budget, the_share_that_has_gone_longest_without_shrinking_is_evicted) {
    for (size_t i = 0; i < 4; i++)
        share_hold(&shares[i], QUARTER);
    share_hold(&shares[0], QUARTER - 1);
    share_hold(&shares[1], QUARTER + 1);
    cr_assert_eq(evictions, 0);
    share_hold(&shares[4], 1);
    cr_assert(evictions == 1 && shares[1].is_evicted);
    share_hold(&shares[1], BUDGET_HELD_LIMIT);
    cr_assert_eq(evictions, 1);
}

Test(budget, a_share_without_one_is_not_counted_and_gets_nothing) {
    struct share share = {0};
    share_hold(&share, 2 * BUDGET_HELD_LIMIT);
    cr_assert(!share.is_evicted && !share_borrow(&share, 1) && !share_admit(&share, 1));
    share_leave(&share);
}

static struct share sum_of_shares(void) {
    struct share sum = {0};
    for (size_t i = 0; i < SHARE_COUNT; i++) {
        sum.held += shares[i].is_evicted ? 0 : shares[i].held;
        sum.borrowed += shares[i].borrowed;
        sum.admitted += shares[i].admitted;
    }
    return sum;
}

/* Each limit is kept, and nothing is refused or evicted below it. */
static bool random_step_is_right(uint64_t *seed) {
    struct share *share = &shares[random_below(seed, SHARE_COUNT)];
    size_t bytes = random_below(seed, 4) ? random_below(seed, 2 * QUARTER) : 0;
    struct share sum = sum_of_shares();
    size_t earlier_evictions = evictions;
    bool overflows = !share->is_evicted && sum.held - share->held + bytes > BUDGET_HELD_LIMIT;
    switch (random_below(seed, 7)) {
    case 0:
        return share_borrow(share, bytes) == (sum.borrowed + 2 * bytes <= BUDGET_LOAN_LIMIT);
    case 1:
        return share_admit(share, bytes) ==
               (sum.admitted + bytes <= BUDGET_ADMISSION_LIMIT && !share->is_evicted);
    case 2:
        share_repay(share);
        return !share->borrowed;
    case 3:
        share_leave(share);
        join(share);
        return evictions == earlier_evictions;
    default:
        share_hold(share, bytes);
        return (evictions > earlier_evictions) == overflows && sum_of_shares().held <= BUDGET_HELD_LIMIT;
    }
}

Test(budget, the_limits_hold_in_any_order_of_calls) {
    uint64_t seed = 17;
    for (int round = 0; round < 50000; round++)
        if (!random_step_is_right(&seed))
            cr_assert_fail("round %d", round);
    cr_assert_gt(evictions, 500);
}

Test(budget, near_the_limit_for_all_the_largest_budget_loses_what_waits_and_then_its_newest) {
    enum {
        MIB = 1024 * 1024
    };
    struct budget *other = budget_new(BUDGET_HELD_LIMIT);
    struct share modest = {.evict = count_eviction};
    share_join(&modest, other);
    budgets_set_memory_limit(40 * MIB, NULL);
    share_hold(&shares[0], 2 * MIB);
    for (size_t i = 1; i < SHARE_COUNT; i++)
        share_keep(&shares[i], 4 * MIB);
    cr_assert(evictions == 0 && share_is_tight(&modest) && !share_borrow(&modest, 1));
    share_hold(&modest, MIB);
    cr_assert(evictions == 1 && shares[0].is_evicted);
    cr_assert(share_admit(&modest, 2 * MIB));
    cr_assert(evictions == 2 && shares[SHARE_COUNT - 1].is_evicted);
    share_leave(&modest);
    budget_release(other);
}
