/* Copies bytes between accepted connections and servers on this network's localhost. It reads none of them.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct relayed_port {
    int listener;
    uint16_t port;
};

/* Until `lifeline` closes, and then briefly for what is still on its way. */
void port_relay_run(const struct relayed_port *ports, size_t count, int lifeline);
