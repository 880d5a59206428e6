/* A sandbox's network: loopback alone, with every address routed to it, so that the rules can hand
 * connections to the proxy's sockets. No wire leaves it. All of this acts on the current network namespace.
 */
#pragma once

#include "base/address.h"
#include "base/error.h"

enum {
    LOOPBACK_INDEX = 1,
    /* "peer". A socket with this mark reaches a container's real networks. Setting it takes CAP_NET_ADMIN or
     * CAP_NET_RAW over that namespace, which the holder has and the container has not. */
    PEER_MARK = 0x70656572,
};

struct listeners {
    int tcp;
    int udp;
};

/* Installs the rules, then the routes; repeating it is harmless. `nftables` is from nftables_open(). */
bool network_configure(int nftables, const port_vector *host_ports, struct error *error);
/* The same for a container, whose engine gives it further interfaces, now or later. */
struct container_openings;
bool network_configure_container(int nftables, const struct container_openings *openings,
                                 struct error *error);

/* Listens on port 53, and lets any user's servers listen on the other low ports. On failure these functions
 * keep errno. */
bool network_open_listeners(struct listeners *listeners, struct error *error);
/* For a network that outlives its listeners. Ports up to 53 stay reserved for root, so that no sandbox can
 * take the listeners' place. */
bool network_open_lasting_listeners(struct listeners *listeners, struct error *error);
/* Leaves the low ports as the container's engine has set them. */
bool network_open_containers_listeners(struct listeners *listeners, struct error *error);

bool listeners_open(struct listeners *listeners, struct endpoint place, struct error *error);
/* For a loop that tries to open listeners, and began at `start`: waits a moment and returns true if another
 * try may work. The proxy closes a dead holder's sockets only a moment after the holder dies. */
bool listeners_await_release(uint64_t start);

void listeners_close(struct listeners *listeners);
