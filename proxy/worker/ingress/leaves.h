/* The server certificates that this loop holds. The keeper mints them. */
#pragma once

#include "base/control.h"
#include "base/url.h"
#include "proxy/common/event/loop.h"
#include "proxy/worker/io/throttle.h"

#include <openssl/ssl.h>

enum leaf_result {
    LEAF_USED,
    LEAF_PENDING, /* the task is scheduled when it is worth asking again */
    LEAF_FAILED,
    LEAF_TOO_SOON, /* the bucket has no room for a new name */
};

enum leaf_result leaves_use(SSL *session, const struct host *host, struct bucket *new_names,
                            struct task *task);
void leaves_on_leaf(const struct control_message *message);
void leaves_free(void);
