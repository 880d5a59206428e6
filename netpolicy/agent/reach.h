/* The few lines that say, before an agent starts, what it can reach. */
#pragma once

#include "netpolicy/sandbox/plan.h"

struct reach {
    const char *agent;
    const char *copy_name;
    struct slice rules; /* as the proxy describes them, in its spec */
};

void reach_print(const struct reach *reach, const struct plan *plan);
