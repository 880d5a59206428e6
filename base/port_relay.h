/* Copies bytes between accepted connections and servers, without looking at them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/address.h"

struct relayed_port {
    int listener;
    struct endpoint target; /* if 127.0.0.1 refuses, ::1 is tried */
    int (*open_server)(
        void *context); /* if set, it makes each connection in place of `target`, or gives -1 */
    void *context;
};

/* Runs until the other end of the socket `lifeline` closes, or for ever if that is -1. Then it takes up to a
 * second to deliver what servers are still sending. */
void port_relay_run(const struct relayed_port *ports, size_t count, int lifeline);
