#pragma once

#include "init/protocol.h"

/* Starts a process that joins the ports in the orders to the localhost of a gVisor guest. The guest has a
 * network stack of its own, so no rule of the host's firewall can do that. */
bool guest_relay_ports(const struct orders *orders, struct error *error);
/* Where all of the host's files stay root's, no other user of the guest could use a file that it had made. */
bool guest_keep_one_user(const struct orders *orders, struct error *error);
/* Tells the launcher of a sandbox that stays that the guest can take commands. */
bool guest_greet_launcher(const struct orders *orders, struct error *error);
