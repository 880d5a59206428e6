#include "proxy/io/budget.h"

#include "base/memory.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    RESERVED_DESCRIPTORS = 32
};

static size_t socket_limit = SIZE_MAX / 8;
static atomic_size_t all_sockets;

struct budget {
    unsigned references;
    size_t held_limit;
    size_t sockets;
    size_t held;
    size_t admitted;
    size_t lent;
    struct list holders; /* the longest stalled first */
};

struct budget *budget_new(size_t held_limit) {
    struct budget *budget = memory_new(sizeof *budget);
    *budget = (struct budget){1, held_limit};
    return budget;
}

void budget_release(struct budget *budget) {
    if (--budget->references == 0)
        free(budget);
}

void share_join(struct share *share, struct budget *budget) {
    share->budget = budget;
    budget->references++;
}

void share_leave(struct share *share) {
    if (!share->budget)
        return;
    share_hold(share, 0);
    share_repay(share);
    share->budget->admitted -= share->admitted;
    share->admitted = 0;
    if (share->has_socket) {
        share->budget->sockets--;
        all_sockets--;
    }
    share->has_socket = false;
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
        list_append(&budget->holders, &share->link);
    budget->held = budget->held - share->held + bytes;
    share->held = bytes;

    while (budget->held > budget->held_limit) {
        struct share *stalled = CONTAINER_OF(list_first(&budget->holders), struct share, link);
        list_remove(&stalled->link);
        budget->held -= stalled->held;
        stalled->is_evicted = true;
        stalled->evict(stalled);
    }
}

bool share_admit(struct share *share, size_t bytes) {
    if (!share->budget || share->budget->admitted + bytes > BUDGET_ADMISSION_LIMIT)
        return false;
    share->budget->admitted += bytes;
    share->admitted += bytes;
    return true;
}

bool share_borrow(struct share *share, size_t bytes) {
    if (!share->budget || share->budget->lent + 2 * bytes > BUDGET_LOAN_LIMIT)
        return false;
    share->budget->lent += bytes;
    share->borrowed += bytes;
    return true;
}

void share_repay(struct share *share) {
    if (share->borrowed)
        share->budget->lent -= share->borrowed;
    share->borrowed = 0;
}

bool share_is_tight(const struct share *share) {
    return share->budget && share->budget->held > share->budget->held_limit / 8;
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

void share_add_socket(struct share *share) {
    share->has_socket = true;
    share->budget->sockets++;
    all_sockets++;
}
