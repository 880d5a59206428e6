#pragma once

#include "init/protocol.h"

/* Starts a thread that joins the ports in the orders to the localhost of a gVisor guest. The guest has a
 * network stack of its own, so no rule of the host's firewall can do that. A process would not outlive `kill
 * -9 -1`. */
bool guest_relay_ports(const struct orders *orders, struct error *error);
/* Shields init from the commands' signals, as Linux does and gVisor does not. It also keeps to one user where
 * all of the host's files stay root's, since no other user of the guest could use a file that it had made. */
bool guest_restrict(const struct orders *orders, struct error *error);
/* Takes the first command's standard input from the launcher, and tells it that the guest has started. */
bool guest_meet_launcher(int *input, struct error *error);
/* In a sandbox that stays, init's output becomes netpolicy's messages, and gVisor would let any command open
 * it through /proc/1/fd. */
bool guest_give_up_output(struct error *error);
