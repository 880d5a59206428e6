/* Interfaces, addresses and routes of the current network namespace. These return false with errno set. */
#pragma once

#include "base/address.h"

struct link {
    bool is_bridge;
    unsigned master; /* the index of the bridge or the like whose port it is, or 0 */
};

bool links_describe(const char *name, struct link *link);
/* A veth pair, whose peer is in another network namespace. */
bool links_add_pair(const char *name, const char *peer, int peer_namespace);
/* Brings the interface up. The address and the default gateway may be NULL. */
bool links_configure(const char *name, const struct address *address, unsigned prefix_length,
                     const struct address *gateway);
/* Makes every address of the family of `source` this host's own. */
bool links_route_all_to_loopback(const struct address *source);
/* The same only for IPv4's outgoing TCP connections, and UDP to one port. The main table stays as it is, so
 * that a container's engine can add interfaces, the namespace answers ARP only for its real addresses, and
 * replies to those who connect to it find their way. */
bool links_route_requests_to_loopback(const struct address *source, uint16_t udp_port);
/* Routes the sockets with this mark as if that had not been done. */
bool links_exempt_mark(uint32_t mark);

/* Adds routing rules by which packets from the interface are delivered locally if they are for `listener`,
 * and are never forwarded. If `is_wanted` is false, it removes those rules. */
bool links_divert(const char *interface, const struct address *listener, bool is_wanted);
bool links_is_diverted(const char *interface);
