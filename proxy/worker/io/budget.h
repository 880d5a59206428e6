/* What one tenant may keep in memory, and how many sockets it may have. It has one budget for its streams and
 * one for its connections. All budgets together, on all loops, stay within the policy's `memory`. */
#pragma once

#include "base/list.h"

#include <stddef.h>

enum {
    BUDGET_HELD_LIMIT = 64 * 1024 * 1024,
    BUDGET_CONNECTIONS_LIMIT = 192 * 1024 * 1024,
    BUDGET_SOCKET_LIMIT = 20000,
    BUDGET_ADMISSION_LIMIT = 64 * 1024 * 1024,
    BUDGET_LOAN_LIMIT = 24 * 1024 * 1024,
};

/* Counted references. */
struct budget *budget_new(size_t held_limit);
void budget_release(struct budget *budget);

/* One stream's part. A zeroed share has no budget: it is not counted, and can borrow nothing. */
struct share {
    struct budget *budget;
    size_t held;
    size_t admitted;
    size_t borrowed;
    size_t kept;
    size_t cost; /* the sum of those four; 0 once it is evicted */
    struct list link;
    struct list member_link;
    /* Must end the stream by scheduling an urgent task. Its bytes no longer count. */
    void (*evict)(struct share *share);
    bool is_evicted;
    bool is_idle;
    unsigned sockets;
};

void share_join(struct share *share, struct budget *budget);
void share_leave(struct share *share);
/* For bytes that must be kept. Past the limit, the shares that have gone longest without shrinking are
 * evicted. */
void share_hold(struct share *share, size_t bytes);
/* For what a stream needs until it leaves. Past the limit new streams are refused, and none is evicted. */
bool share_admit(struct share *share, size_t bytes);
/* For the fixed cost of a connection or stream. It has no limit of its own, since the number of those is
 * limited. */
void share_keep(struct share *share, size_t bytes);
void share_set_idle(struct share *share, bool is_idle); /* idle: evicting it would fail no request */
/* For memory that only helps, such as a wider window. No loan takes over half of what is left, so that
 * large ones leave room for small ones. */
bool share_borrow(struct share *share, size_t bytes);
void share_repay(struct share *share);

/* Whether so much is held that streams should move in small pieces. */
bool share_is_tight(const struct share *share);

/* Near this limit the largest budget loses shares: the longest idle, unless waiting bytes are most of its
 * cost; then the longest stalled; then the newest. `on_change` hears what the calling loop holds, after each
 * sizeable change. */
void budgets_set_memory_limit(size_t bytes, void (*on_change)(size_t bytes));
size_t budgets_total(void);                        /* the bytes that all loops hold */
void budgets_set_socket_limit(size_t descriptors); /* the process's */
void budgets_count_listeners(int descriptors);
/* No tenant gets more than four fifths of the descriptors that the others leave. */
bool budget_has_socket(const struct budget *budget);
void share_add_sockets(struct share *share, unsigned count); /* until it leaves */
