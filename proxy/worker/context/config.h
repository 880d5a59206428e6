/* A policy as the worker's loops share it. Each loop moves to a new one when it reads of it. */
#pragma once

#include "base/buffer.h"
#include "base/control.h"
#include "conf/model/policy.h"

struct worker_config {
    uint64_t serial;
    struct policy *policy;
    struct buffer extra_roots;
    unsigned references;
};

/* From a CONTROL_POLICY. The first loop to ask loads it. NULL on error. */
struct worker_config *worker_config_hold(const struct control_message *message, struct error *error);
void worker_config_release(struct worker_config *config);
