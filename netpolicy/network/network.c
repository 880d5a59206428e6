#include "netpolicy/network/network.h"

#include "base/sandbox_network.h"
#include "netpolicy/network/links.h"
#include "netpolicy/network/nftables.h"

#include <errno.h>
#include <net/if.h>

bool network_configure(int nftables, const port_vector *host_ports, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct ruleset rules = ruleset_for_namespace(&arena, host_ports);
    if (!nftables_install(nftables, &rules, error))
        return false;
    /* With only 127.0.0.1, getaddrinfo(AI_ADDRCONFIG) would conclude that there is no IPv4. And a fixed
     * source lets the rules tell replies, which go to it, from requests, without connection tracking. */
    if (!links_configure("lo", &sandbox_own_address, 32, NULL) ||
        !links_route_all_to_loopback(&sandbox_own_address))
        return fail(error, "cannot set up the sandbox's loopback and routes: %m");
    /* This fails where IPv6 is turned off. IPv6 then has no route, which refuses it as surely. */
    links_route_all_to_loopback(&loopback_v6);
    return true;
}

static int open_listener(int type, struct endpoint place) {
    union socket_address address;
    socklen_t length = endpoint_to_socket(&place, &address);
    bool is_v6 = address.any.sa_family == AF_INET6;
    int level = is_v6 ? IPPROTO_IPV6 : IPPROTO_IP;
    AUTO_CLOSE int listener = socket(address.any.sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 && is_v6 && errno == EAFNOSUPPORT)
        return open_listener(type, (struct endpoint){ADDRESS_V4(0, 0, 0, 0), place.port});
    bool is_open =
        listener >= 0 && socket_enable(listener, level, is_v6 ? IPV6_TRANSPARENT : IP_TRANSPARENT) &&
        (!is_v6 || setsockopt(listener, level, IPV6_V6ONLY, &(int){0}, sizeof(int)) == 0) &&
        (type == SOCK_STREAM ? socket_enable(listener, SOL_SOCKET, SO_REUSEADDR)
                             : socket_enable(listener, level, is_v6 ? IPV6_RECVPKTINFO : IP_PKTINFO)) &&
        bind(listener, &address.any, length) == 0 &&
        (type != SOCK_STREAM || listen(listener, SOMAXCONN) == 0);
    return is_open ? descriptor_take(&listener) : -1;
}

bool listeners_open(struct listeners *listeners, struct endpoint place, struct error *error) {
    listeners->tcp = open_listener(SOCK_STREAM, place);
    listeners->udp = listeners->tcp < 0 ? -1 : open_listener(SOCK_DGRAM, place);
    if (listeners->udp >= 0)
        return true;
    listeners_close(listeners);
    return fail(error, "cannot listen for the sandbox at %s: %m", endpoint_format(&place).text);
}

/* One socket for both families, on port 53 of every address. tproxy hands it all other TCP too; the port
 * is privileged, so no server in the sandbox could want it. */
bool network_open_listeners(struct listeners *listeners, struct error *error) {
    return listeners_open(listeners, (struct endpoint){.port = DNS_PORT}, error);
}

void listeners_close(struct listeners *listeners) {
    descriptor_close(&listeners->tcp);
    descriptor_close(&listeners->udp);
}
