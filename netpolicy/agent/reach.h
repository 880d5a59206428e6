/* The few lines that say, before an agent starts, what it can reach. */
#pragma once

#include "netpolicy/records/notices.h"
#include "netpolicy/sandbox/plan.h"

struct reach {
    const char *agent;
    const char *copy_name;
    const string_vector *kept_copies; /* of this project */
    const string_vector *named_files; /* that the settings run */
    const struct notices *notices;
    struct slice rules; /* as the proxy describes them, in its spec */
};

void reach_print(const struct reach *reach, const struct plan *plan);
