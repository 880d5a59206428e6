#include "netpolicy/network/network.h"

#include "base/sandbox_network.h"
#include "netpolicy/network/netlink.h"
#include "netpolicy/network/nftables.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

static struct nlmsghdr *begin_request(struct netlink_batch *batch, uint16_t type, uint16_t flags) {
    struct nlmsghdr *message = mnl_nlmsg_put_header(netlink_room(batch));
    message->nlmsg_type = type;
    message->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
    return message;
}

static void bring_up_loopback(struct netlink_batch *batch) {
    struct nlmsghdr *message = begin_request(batch, RTM_NEWLINK, 0);
    struct ifinfomsg *link = mnl_nlmsg_put_extra_header(message, sizeof *link);
    *link = (struct ifinfomsg){.ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    netlink_add(batch, message);
}

/* With only 127.0.0.1, getaddrinfo(AI_ADDRCONFIG) would conclude that there is no IPv4. */
static void add_own_address(struct netlink_batch *batch) {
    struct nlmsghdr *message = begin_request(batch, RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE);
    struct ifaddrmsg *address = mnl_nlmsg_put_extra_header(message, sizeof *address);
    *address = (struct ifaddrmsg){.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = LOOPBACK_INDEX};
    mnl_attr_put(message, IFA_LOCAL, 4, address_wire_bytes(&sandbox_own_address).data);
    netlink_add(batch, message);
}

/* A fixed source lets the rules tell replies, which go to it, from requests, without connection tracking. */
static void add_local_default_route(struct netlink_batch *batch, const struct address *source) {
    struct nlmsghdr *message = begin_request(batch, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE);
    struct rtmsg *route = mnl_nlmsg_put_extra_header(message, sizeof *route);
    *route = (struct rtmsg){.rtm_family = address_is_v4(source) ? AF_INET : AF_INET6,
                            .rtm_table = RT_TABLE_MAIN,
                            .rtm_protocol = RTPROT_STATIC,
                            .rtm_scope = RT_SCOPE_HOST,
                            .rtm_type = RTN_LOCAL};
    struct slice bytes = address_wire_bytes(source);
    mnl_attr_put_u32(message, RTA_OIF, LOOPBACK_INDEX);
    mnl_attr_put(message, RTA_PREFSRC, bytes.length, bytes.data);
    netlink_add(batch, message);
}

bool network_configure(int nftables, const port_vector *host_ports, struct error *error) {
    if (!nftables_install(nftables, host_ports, error))
        return false;
    AUTO_CLOSE int routing = netlink_open(NETLINK_ROUTE);
    struct netlink_batch batch = {0};
    bring_up_loopback(&batch);
    add_own_address(&batch);
    add_local_default_route(&batch, &sandbox_own_address);
    if (!netlink_commit(routing, &batch))
        return fail(error, "cannot set up the sandbox's loopback and routes: %m");
    /* This fails where IPv6 is turned off. IPv6 then has no route, which refuses it as surely. */
    add_local_default_route(&batch, &loopback_v6);
    netlink_commit(routing, &batch);
    return true;
}

/* One socket for both families, on port 53 of every address. tproxy hands it all other TCP too; the port
 * is privileged, so no server in the sandbox could want it. */
static int open_listener(int type) {
    struct endpoint everywhere = {.port = DNS_PORT};
    AUTO_CLOSE int listener = socket(AF_INET6, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool has_v6 = listener >= 0;
    if (!has_v6 && errno == EAFNOSUPPORT) {
        everywhere.address = (struct address)ADDRESS_V4(0, 0, 0, 0);
        listener = socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    }
    int level = has_v6 ? IPPROTO_IPV6 : IPPROTO_IP;
    union socket_address address;
    socklen_t length = endpoint_to_socket(&everywhere, &address);
    bool is_open =
        listener >= 0 && socket_enable(listener, level, has_v6 ? IPV6_TRANSPARENT : IP_TRANSPARENT) &&
        (!has_v6 || setsockopt(listener, level, IPV6_V6ONLY, &(int){0}, sizeof(int)) == 0) &&
        (type == SOCK_STREAM ? socket_enable(listener, SOL_SOCKET, SO_REUSEADDR)
                             : socket_enable(listener, level, has_v6 ? IPV6_RECVPKTINFO : IP_PKTINFO)) &&
        bind(listener, &address.any, length) == 0 &&
        (type != SOCK_STREAM || listen(listener, SOMAXCONN) == 0);
    return is_open ? descriptor_take(&listener) : -1;
}

bool network_open_listeners(struct listeners *listeners, struct error *error) {
    listeners->tcp = open_listener(SOCK_STREAM);
    listeners->udp = listeners->tcp < 0 ? -1 : open_listener(SOCK_DGRAM);
    if (listeners->udp >= 0)
        return true;
    listeners_close(listeners);
    return fail(error, "cannot listen inside the sandbox's network: %m");
}

void listeners_close(struct listeners *listeners) {
    descriptor_close(&listeners->tcp);
    descriptor_close(&listeners->udp);
}
