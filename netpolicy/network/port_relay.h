/* Copies bytes between accepted connections and servers. It reads none of them.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/address.h"

struct relayed_port {
    int listener;
    struct endpoint target; /* 127.0.0.1 stands for ::1 too */
};

/* Until `lifeline` closes, and then briefly for what is still on its way. */
void port_relay_run(const struct relayed_port *ports, size_t count, int lifeline);
