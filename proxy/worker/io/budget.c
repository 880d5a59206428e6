#include "proxy/worker/io/budget.h"

#include "base/memory.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    RESERVED_DESCRIPTORS = 32,
    PUBLISHING_STEP = 256 * 1024, /* so that the loops seldom write to what they share */
};

static size_t socket_limit = SIZE_MAX / 8;
static atomic_size_t all_sockets;

static atomic_size_t all_bytes;
static atomic_size_t loops_in_use;

static _Thread_local struct {
    size_t limit;
    size_t bytes;
    size_t published; /* its part of `all_bytes` */
    struct list budgets;
    void (*on_change)(size_t bytes);
} own = {SIZE_MAX};

struct budget {
    unsigned references;
    size_t held_limit;
    size_t sockets;
    size_t held;
    size_t admitted;
    size_t lent;
    size_t cost;
    struct list shares; /* the longest stalled first */
    struct list busy;   /* this and the next list every share that has a cost, the oldest first */
    struct list idle;
    struct list link;
};

static void publish(void) {
    all_bytes += own.bytes - own.published;
    own.published = own.bytes;
    if (own.on_change)
        own.on_change(own.bytes);
}

size_t budgets_total(void) {
    return all_bytes + own.bytes - own.published;
}

struct budget *budget_new(size_t held_limit) {
    struct budget *budget = memory_new(sizeof *budget);
    *budget = (struct budget){.references = 1, .held_limit = held_limit};
    if (!list_first(&own.budgets))
        loops_in_use++;
    list_append(&own.budgets, &budget->link);
    return budget;
}

void budget_release(struct budget *budget) {
    if (--budget->references)
        return;
    list_remove(&budget->link);
    free(budget);
    if (!list_first(&own.budgets)) {
        loops_in_use--;
        publish();
    }
}

static void enlist(struct share *share) {
    list_append(share->is_idle ? &share->budget->idle : &share->budget->busy, &share->member_link);
}

static void set_cost(struct share *share, size_t cost) {
    if (!cost)
        list_remove(&share->member_link);
    else if (!share->cost)
        enlist(share);
    share->budget->cost += cost - share->cost;
    own.bytes += cost - share->cost;
    share->cost = cost;
    if (own.bytes > own.published + PUBLISHING_STEP || own.published > own.bytes + PUBLISHING_STEP)
        publish();
}

static void stop_counting(struct share *share) {
    list_remove(&share->link);
    share->budget->held -= share->held;
    share->held = share->kept = 0;
    set_cost(share, 0);
}

static void evict(struct share *share) {
    stop_counting(share);
    share->is_evicted = true;
    share->evict(share);
}

static struct share *choose_victim(void) {
    struct budget *largest = CONTAINER_OF(list_first(&own.budgets), struct budget, link);
    list_each (link, &own.budgets)
        if (CONTAINER_OF(link, struct budget, link)->cost > largest->cost)
            largest = CONTAINER_OF(link, struct budget, link);
    struct list *idle = list_first(&largest->idle);
    if (largest->held > (idle ? largest->cost / 2 : 0))
        return CONTAINER_OF(list_first(&largest->shares), struct share, link);
    return CONTAINER_OF(idle ? idle : list_last(&largest->busy), struct share, member_link);
}

/* A loop can evict only its own shares. So an eighth of the limit is divided among the loops, and a loop that
 * is within its part never evicts because of another loop's tenants. The last quarter of the limit is left
 * for gaps in the heap. Each further loop has a heap of its own, and so adds half a part for gaps. */
static bool is_over_limit(void) {
    if (budgets_total() <= own.limit / 2) /* spares the usual case a division */
        return false;
    size_t loops = loops_in_use;
    size_t part = own.limit / 8 / loops;
    return own.bytes > part && budgets_total() + (loops - 1) * (part + part / 2) > own.limit / 4 * 3;
}

static void recount(struct share *share) {
    size_t before = share->cost;
    set_cost(share, share->is_evicted ? 0 : share->held + share->admitted + share->borrowed + share->kept);
    if (share->cost > before)
        while (is_over_limit())
            evict(choose_victim());
}

void share_join(struct share *share, struct budget *budget) {
    share->budget = budget;
    budget->references++;
}

void share_leave(struct share *share) {
    if (!share->budget)
        return;
    share_repay(share);
    stop_counting(share);
    share->budget->admitted -= share->admitted;
    share->admitted = 0;
    if (share->sockets) {
        share->budget->sockets -= share->sockets;
        all_sockets -= share->sockets;
    }
    share->sockets = 0;
    budget_release(share->budget);
    share->budget = NULL;
}

void share_hold(struct share *share, size_t bytes) {
    struct budget *budget = share->budget;
    if (!budget || share->is_evicted || bytes == share->held)
        return;
    if (!bytes)
        list_remove(&share->link);
    else if (!share->held || bytes < share->held)
        list_append(&budget->shares, &share->link);
    budget->held = budget->held - share->held + bytes;
    share->held = bytes;

    while (budget->held > budget->held_limit)
        evict(CONTAINER_OF(list_first(&budget->shares), struct share, link));
    recount(share);
}

void share_keep(struct share *share, size_t bytes) {
    if (!share->budget || bytes == share->kept)
        return;
    share->kept = bytes;
    recount(share);
}

void share_set_idle(struct share *share, bool is_idle) {
    share->is_idle = is_idle;
    if (share->cost)
        enlist(share);
}

bool share_admit(struct share *share, size_t bytes) {
    if (!share->budget || share->budget->admitted + bytes > BUDGET_ADMISSION_LIMIT)
        return false;
    share->budget->admitted += bytes;
    share->admitted += bytes;
    recount(share);
    return !share->is_evicted;
}

bool share_borrow(struct share *share, size_t bytes) {
    if (!share->budget || share->budget->lent + 2 * bytes > BUDGET_LOAN_LIMIT ||
        budgets_total() + 2 * bytes > own.limit / 4)
        return false;
    share->budget->lent += bytes;
    share->borrowed += bytes;
    recount(share);
    return true;
}

void share_repay(struct share *share) {
    if (!share->borrowed)
        return;
    share->budget->lent -= share->borrowed;
    share->borrowed = 0;
    recount(share);
}

bool share_is_tight(const struct share *share) {
    return share->budget &&
           (share->budget->held > share->budget->held_limit / 8 || budgets_total() > own.limit / 2);
}

void budgets_set_memory_limit(size_t bytes, void (*on_change)(size_t bytes)) {
    own.limit = bytes;
    own.on_change = on_change;
}

void budgets_set_socket_limit(size_t descriptors) {
    socket_limit = descriptors < socket_limit ? descriptors : socket_limit;
}

void budgets_count_listeners(int descriptors) {
    all_sockets += (size_t)descriptors;
}

bool budget_has_socket(const struct budget *budget) {
    size_t used = all_sockets + RESERVED_DESCRIPTORS;
    return used < socket_limit && budget->sockets < 4 * (socket_limit - used) &&
           budget->sockets < BUDGET_SOCKET_LIMIT;
}

void share_add_sockets(struct share *share, unsigned count) {
    share->sockets += count;
    share->budget->sockets += count;
    all_sockets += count;
}
