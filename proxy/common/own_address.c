#include "proxy/common/own_address.h"

#include "base/memory.h"

#include <linux/rtnetlink.h>

bool own_address_check(const struct address *address, bool *is_own) {
    *is_own = address_is_loopback(address) || address_is_unspecified(address);
    if (*is_own)
        return true;
    struct slice bytes = address_wire_bytes(address);
    struct route_message {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr destination;
        char bytes[16];
    } message = {
        .header = {.nlmsg_len = (uint32_t)(offsetof(struct route_message, bytes) + bytes.length),
                   .nlmsg_type = RTM_GETROUTE,
                   .nlmsg_flags = NLM_F_REQUEST},
        .route = {.rtm_family = address_is_v4(address) ? AF_INET : AF_INET6,
                  .rtm_dst_len = (unsigned char)(8 * bytes.length)},
        .destination = {.rta_len = (unsigned short)RTA_LENGTH(bytes.length), .rta_type = RTA_DST},
    };
    memcpy(message.bytes, bytes.data, bytes.length);

    /* The kernel queues its answer before send() returns, so recv() need not wait. Only the start of the
     * answer is needed. */
    AUTO_CLOSE int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
    if (netlink < 0 || send(netlink, &message, message.header.nlmsg_len, 0) < 0 ||
        recv(netlink, &message, sizeof message, 0) < (ssize_t)offsetof(struct route_message, destination))
        return false;
    *is_own = message.header.nlmsg_type == RTM_NEWROUTE && message.route.rtm_type == RTN_LOCAL;
    return true;
}
