/* The process that reads what a sandbox sends. It starts from an exec with no environment, and can write only
 * to the destination. */
#pragma once

#include "init/archive/unpack.h"
#include "netpolicy/transfer/spared.h"

#include <sys/types.h>

#define RECEIVE_COMMAND "receive"

enum {
    RECEIVER_CUT_SHORT = 3, /* its exit status if the stream ended early, of which it says nothing */
};

struct receiver_terms {
    bool needs_folder;
    bool takes_all;
    uint64_t room;
    uint64_t most_items;
};

struct receiver_orders {
    int stream;
    int remarks; /* it becomes its standard error */
    struct destination destination;
    struct receiver_terms terms;
    struct spared spared;
};

/* Returns its pid, or -1. */
pid_t receiver_spawn(const struct receiver_orders *orders, struct error *error);
_Noreturn void receiver_run(void);
