/* The server certificates that this loop holds. The keeper mints them. */
#pragma once

#include "base/control.h"
#include "base/url.h"
#include "proxy/io/loop.h"

#include <openssl/ssl.h>

enum leaf_result {
    LEAF_USED,
    LEAF_PENDING, /* the task is scheduled when it is worth asking again */
    LEAF_FAILED,
};

enum leaf_result leaves_use(SSL *session, const struct host *host, struct task *task);
void leaves_on_leaf(const struct control_message *message);
void leaves_free(void);
