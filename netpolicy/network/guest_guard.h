/* Guards an interface by which guests with a network stack of their own arrive: a bridge, a tap or a veth.
 * Their TCP and DNS are sent on to a pair of listeners, at an address that is routed from that interface
 * alone. It is done by NAT, since br_netfilter would take a packet back from tproxy. The interface need not
 * exist yet.
 *
 * On the host each table is there twice. The plain one outlasts every process, but not `nft flush ruleset`.
 * The held one outlasts a flush for as long as the socket that made it is open. */
#pragma once

#include "netpolicy/network/network.h"

struct endpoint guest_guard_place(const char *interface);
bool guest_guard_install(int nftables, const char *interface, struct error *error);
/* Keeps a bridge's guests from reaching each other. It fails if the interface is a port of a bridge. */
bool guest_guard_separate(int nftables, const char *interface, struct error *error);
/* Installs the held tables, and returns the socket that owns them; -1 on error. */
int guest_guard_hold(const char *interface, struct error *error);
/* A hash of the rules. It shows when a release has other rules and the holder must be replaced, since held
 * tables cannot be changed in place. */
uint16_t guest_guard_fingerprint(const char *interface);
/* Whether all that the guard needs besides its plain main table is in place. */
bool guest_guard_check(const char *interface, struct error *error);
bool guest_guard_listen(const char *interface, struct listeners *listeners,
                        struct error *error); /* errno is kept */
bool guest_guard_remove(const char *interface, struct error *error);
