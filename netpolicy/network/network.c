#include "netpolicy/network/network.h"

#include "base/file.h"
#include "base/sandbox_network.h"
#include "base/system.h"
#include "netpolicy/network/links.h"
#include "netpolicy/network/nftables.h"

#include <errno.h>
#include <net/if.h>
#include <poll.h>

enum {
    RELEASE_PATIENCE_MS = 2 * SECONDS,
    RELEASE_RETRY_MS = 10,
};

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

bool network_configure_container(int nftables, const struct container_openings *openings,
                                 struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct ruleset rules = ruleset_for_container(&arena, openings);
    return nftables_install(nftables, &rules, error) &&
           ((links_configure("lo", &sandbox_own_address, 32, NULL) &&
             links_route_requests_to_loopback(&sandbox_own_address, DNS_PORT) &&
             (!openings->has_peers || links_exempt_mark(PEER_MARK))) ||
            fail(error, "cannot set up the container's loopback and routes: %m"));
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

/* The setting is the current network namespace's own. Where a container engine has made /proc/sys
 * read-only, the low ports stay as they are. */
static bool free_ports_from(unsigned first, struct error *error) {
    AUTO_FREE char *text = memory_format("%u", first);
    return file_write("/proc/sys/net/ipv4/ip_unprivileged_port_start", 0, slice_of(text), error) ||
           errno == EROFS;
}

/* One socket for both families, on port 53 of every address, so that no server in the sandbox can have that
 * port. tproxy hands it all other TCP too. */
static const struct endpoint every_address = {.port = DNS_PORT};

bool network_open_listeners(struct listeners *listeners, struct error *error) {
    return free_ports_from(0, error) && listeners_open(listeners, every_address, error);
}

bool network_open_lasting_listeners(struct listeners *listeners, struct error *error) {
    return free_ports_from(DNS_PORT + 1, error) && listeners_open(listeners, every_address, error);
}

bool network_open_containers_listeners(struct listeners *listeners, struct error *error) {
    return listeners_open(listeners, every_address, error);
}

bool listeners_await_release(uint64_t start) {
    if (errno != EADDRINUSE || clock_now() > start + RELEASE_PATIENCE_MS)
        return false;
    poll(NULL, 0, RELEASE_RETRY_MS);
    return true;
}

void listeners_close(struct listeners *listeners) {
    descriptor_close(&listeners->tcp);
    descriptor_close(&listeners->udp);
}
