/* What init does first inside gVisor, whose localhost no firewall of the host can reach. */
#pragma once

#include "netpolicy/runtimes/orders.h"

enum {
    GUEST_FIRST_PUBLISHED_PORT = 901
}; /* on the guest's own address, one for each published port */

bool guest_prepare(const struct orders *orders, struct error *error);
