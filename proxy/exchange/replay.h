/* A copy of the start of a request's body, in case the origin turns out not to have taken the request. */
#pragma once

#include "base/buffer.h"
#include "proxy/io/budget.h"

enum {
    REPLAY_LIMIT = 1024 * 1024
};

/* A zeroed replay is whole and empty. */
struct replay {
    struct buffer body;
    bool is_lost;
};

/* The memory is borrowed from the share. */
void replay_add(struct replay *replay, struct slice data, struct share *share);
void replay_drop(struct replay *replay, struct share *share);
