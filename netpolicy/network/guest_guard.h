/* Guards an interface by which guests with a network stack of their own arrive: a bridge, a tap or a veth.
 * Their TCP and DNS are sent on to a pair of listeners, at an address that is routed from that interface
 * alone. It is done by NAT, since br_netfilter would take a packet back from tproxy. The interface need not
 * exist yet. */
#pragma once

#include "netpolicy/network/network.h"

struct endpoint guest_guard_place(const char *interface);
bool guest_guard_install(int nftables, const char *interface, struct error *error);
/* Keeps a bridge's guests from each other, and refuses one of its ports. */
bool guest_guard_separate(int nftables, const char *interface, struct error *error);
/* Whether all that the guard needs besides its main table is in place. */
bool guest_guard_check(const char *interface, struct error *error);
bool guest_guard_listen(const char *interface, struct listeners *listeners,
                        struct error *error); /* errno is kept */
bool guest_guard_remove(const char *interface, struct error *error);
