#include "netpolicy/network/links.h"

#include "netpolicy/network/netlink.h"
#include "netpolicy/network/network.h"

#include <errno.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>

enum {
    DIVERT_TABLE = 0x63726564, /* "cred" */
    DIVERT_PRIORITY = 10,      /* just after the host's own addresses */
    CREATE = NLM_F_CREATE | NLM_F_REPLACE,
};

static void *begin(struct netlink_batch *batch, struct nlmsghdr **message, uint16_t type, uint16_t flags,
                   size_t header_size) {
    *message = mnl_nlmsg_put_header(netlink_room(batch));
    (*message)->nlmsg_type = type;
    (*message)->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
    return mnl_nlmsg_put_extra_header(*message, header_size);
}

static bool commit(struct netlink_batch *batch, const struct nlmsghdr *message) {
    AUTO_CLOSE int routing = netlink_open(NETLINK_ROUTE);
    netlink_add(batch, message);
    return netlink_commit(routing, batch);
}

static void put_address(struct nlmsghdr *message, uint16_t type, const struct address *address) {
    mnl_attr_put(message, type, address_wire_bytes(address).length, address_wire_bytes(address).data);
}

/* The attribute of this type in a run of them, or NULL. */
static const struct nlattr *find_attribute(const void *start, size_t size, uint16_t type) {
    const char *end = (const char *)start + size;
    for (const struct nlattr *at = start; mnl_attr_ok(at, (int)(end - (const char *)at));
         at = mnl_attr_next(at))
        if (mnl_attr_get_type(at) == type)
            return at;
    return NULL;
}

static const struct nlattr *find_after_header(const struct nlmsghdr *message, size_t header_size,
                                              uint16_t type) {
    return find_attribute(mnl_nlmsg_get_payload_offset(message, header_size),
                          mnl_nlmsg_get_payload_len(message) - MNL_ALIGN(header_size), type);
}

static int note_link(const struct nlmsghdr *message, void *link) {
    const struct nlattr *master = find_after_header(message, sizeof(struct ifinfomsg), IFLA_MASTER);
    const struct nlattr *info = find_after_header(message, sizeof(struct ifinfomsg), IFLA_LINKINFO);
    const struct nlattr *kind =
        info ? find_attribute(mnl_attr_get_payload(info), mnl_attr_get_payload_len(info), IFLA_INFO_KIND)
             : NULL;
    *(struct link *)link = (struct link){.is_bridge = kind && strcmp(mnl_attr_get_str(kind), "bridge") == 0,
                                         .master = master ? mnl_attr_get_u32(master) : 0};
    return MNL_CB_OK;
}

static bool ask(struct netlink_batch *batch, const struct nlmsghdr *message, mnl_cb_t visit, void *context) {
    AUTO_CLOSE int routing = netlink_open(NETLINK_ROUTE);
    netlink_add(batch, message);
    return netlink_dump(routing, batch, visit, context);
}

bool links_describe(const char *name, struct link *link) {
    struct netlink_batch batch = {0};
    struct nlmsghdr *message = NULL;
    begin(&batch, &message, RTM_GETLINK, 0, sizeof(struct ifinfomsg));
    mnl_attr_put_strz(message, IFLA_IFNAME, name);
    return ask(&batch, message, note_link, link);
}

bool links_add_pair(const char *name, const char *peer, int peer_namespace) {
    struct netlink_batch batch = {0};
    struct nlmsghdr *message = NULL;
    begin(&batch, &message, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, sizeof(struct ifinfomsg));
    mnl_attr_put_strz(message, IFLA_IFNAME, name);
    struct nlattr *info = mnl_attr_nest_start(message, IFLA_LINKINFO);
    mnl_attr_put_strz(message, IFLA_INFO_KIND, "veth");
    struct nlattr *data = mnl_attr_nest_start(message, IFLA_INFO_DATA);
    struct nlattr *other = mnl_attr_nest_start(message, VETH_INFO_PEER);
    mnl_nlmsg_put_extra_header(message, sizeof(struct ifinfomsg));
    mnl_attr_put_strz(message, IFLA_IFNAME, peer);
    mnl_attr_put_u32(message, IFLA_NET_NS_FD, (uint32_t)peer_namespace);
    mnl_attr_nest_end(message, other);
    mnl_attr_nest_end(message, data);
    mnl_attr_nest_end(message, info);
    return commit(&batch, message);
}

static struct nlmsghdr *begin_default_route(struct netlink_batch *batch, const struct address *family,
                                            unsigned interface, bool is_local) {
    struct nlmsghdr *message = NULL;
    *(struct rtmsg *)begin(batch, &message, RTM_NEWROUTE, CREATE, sizeof(struct rtmsg)) =
        (struct rtmsg){.rtm_family = address_is_v4(family) ? AF_INET : AF_INET6,
                       .rtm_table = RT_TABLE_MAIN,
                       .rtm_protocol = RTPROT_STATIC,
                       .rtm_scope = is_local ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE,
                       .rtm_type = is_local ? RTN_LOCAL : RTN_UNICAST};
    mnl_attr_put_u32(message, RTA_OIF, interface);
    return message;
}

bool links_configure(const char *name, const struct address *address, unsigned prefix_length,
                     const struct address *gateway) {
    unsigned index = strcmp(name, "lo") == 0 ? LOOPBACK_INDEX : if_nametoindex(name);
    struct netlink_batch batch = {0};
    struct nlmsghdr *message = NULL;
    *(struct ifinfomsg *)begin(&batch, &message, RTM_NEWLINK, 0, sizeof(struct ifinfomsg)) =
        (struct ifinfomsg){.ifi_index = (int)index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    if (address) {
        netlink_add(&batch, message);
        *(struct ifaddrmsg *)begin(&batch, &message, RTM_NEWADDR, CREATE, sizeof(struct ifaddrmsg)) =
            (struct ifaddrmsg){
                .ifa_family = AF_INET, .ifa_prefixlen = (uint8_t)prefix_length, .ifa_index = index};
        put_address(message, IFA_LOCAL, address);
    }
    if (gateway) {
        netlink_add(&batch, message);
        put_address(message = begin_default_route(&batch, gateway, index, false), RTA_GATEWAY, gateway);
    }
    return commit(&batch, message);
}

bool links_route_all_to_loopback(const struct address *source) {
    struct netlink_batch batch = {0};
    struct nlmsghdr *message = begin_default_route(&batch, source, LOOPBACK_INDEX, true);
    put_address(message, RTA_PREFSRC, source);
    return commit(&batch, message);
}

/* The port may be 0, for any. */
static struct nlmsghdr *begin_capture_rule(struct netlink_batch *batch, const struct address *source,
                                           uint8_t protocol, uint16_t port) {
    struct nlmsghdr *message = NULL;
    *(struct fib_rule_hdr *)begin(batch, &message, RTM_NEWRULE, NLM_F_CREATE, sizeof(struct fib_rule_hdr)) =
        (struct fib_rule_hdr){.family = AF_INET, .src_len = 32, .action = FR_ACT_TO_TBL};
    mnl_attr_put_u32(message, FRA_PRIORITY, DIVERT_PRIORITY);
    mnl_attr_put_u32(message, FRA_TABLE, DIVERT_TABLE);
    mnl_attr_put_strz(message, FRA_IIFNAME, "lo");
    put_address(message, FRA_SRC, source);
    mnl_attr_put_u8(message, FRA_IP_PROTO, protocol);
    if (port)
        mnl_attr_put(message, FRA_DPORT_RANGE, sizeof(struct fib_rule_port_range),
                     &(struct fib_rule_port_range){port, port});
    return message;
}

/* A socket is routed first with no source, and from then on with the one that its route gave it. */
bool links_route_requests_to_loopback(const struct address *source, uint16_t udp_port) {
    const struct address sources[] = {ADDRESS_V4(0, 0, 0, 0), *source};
    struct netlink_batch batch = {0};
    struct nlmsghdr *message = begin_default_route(&batch, source, LOOPBACK_INDEX, true);
    put_address(message, RTA_PREFSRC, source);
    mnl_attr_put_u32(message, RTA_TABLE, DIVERT_TABLE);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        netlink_add(&batch, message);
        netlink_add(&batch, begin_capture_rule(&batch, &sources[i], IPPROTO_TCP, 0));
        message = begin_capture_rule(&batch, &sources[i], IPPROTO_UDP, udp_port);
    }
    return commit(&batch, message);
}

static struct nlmsghdr *begin_mark_rule(struct netlink_batch *batch, uint32_t mark, uint8_t action) {
    struct nlmsghdr *message = NULL;
    *(struct fib_rule_hdr *)begin(batch, &message, RTM_NEWRULE, NLM_F_CREATE, sizeof(struct fib_rule_hdr)) =
        (struct fib_rule_hdr){
            .family = AF_INET, .table = action == FR_ACT_TO_TBL ? RT_TABLE_MAIN : 0, .action = action};
    mnl_attr_put_u32(message, FRA_PRIORITY, DIVERT_PRIORITY - 1);
    mnl_attr_put_u32(message, FRA_FWMARK, mark);
    return message;
}

bool links_exempt_mark(uint32_t mark) {
    struct netlink_batch batch = {0};
    netlink_add(&batch, begin_mark_rule(&batch, mark, FR_ACT_TO_TBL));
    return commit(&batch, begin_mark_rule(&batch, mark, FR_ACT_UNREACHABLE));
}

/* With a listener, the rule sends packets for that address to our routing table. Without one, it prohibits
 * all packets from the interface. */
static bool change_rule(uint8_t family, const char *interface, const struct address *listener,
                        bool is_wanted) {
    struct netlink_batch batch = {0};
    struct nlmsghdr *message = NULL;
    *(struct fib_rule_hdr *)begin(&batch, &message, is_wanted ? RTM_NEWRULE : RTM_DELRULE,
                                  is_wanted ? NLM_F_CREATE | NLM_F_EXCL : 0,
                                  sizeof(struct fib_rule_hdr)) = (struct fib_rule_hdr){
        .family = family, .dst_len = listener ? 32 : 0, .action = listener ? FR_ACT_TO_TBL : FR_ACT_PROHIBIT};
    mnl_attr_put_strz(message, FRA_IIFNAME, interface);
    mnl_attr_put_u32(message, FRA_PRIORITY, DIVERT_PRIORITY + !listener);
    if (listener) {
        put_address(message, FRA_DST, listener);
        mnl_attr_put_u32(message, FRA_TABLE, DIVERT_TABLE);
    }
    return commit(&batch, message) || errno == (is_wanted ? EEXIST : ENOENT) ||
           (family == AF_INET6 && (errno == EAFNOSUPPORT || errno == EOPNOTSUPP));
}

static bool change_route(const struct address *listener, bool is_wanted) {
    struct netlink_batch batch = {0};
    struct nlmsghdr *message = NULL;
    *(struct rtmsg *)begin(&batch, &message, is_wanted ? RTM_NEWROUTE : RTM_DELROUTE, is_wanted ? CREATE : 0,
                           sizeof(struct rtmsg)) = (struct rtmsg){.rtm_family = AF_INET,
                                                                  .rtm_dst_len = 32,
                                                                  .rtm_protocol = RTPROT_STATIC,
                                                                  .rtm_scope = RT_SCOPE_HOST,
                                                                  .rtm_type = RTN_LOCAL};
    mnl_attr_put_u32(message, RTA_TABLE, DIVERT_TABLE);
    mnl_attr_put_u32(message, RTA_OIF, LOOPBACK_INDEX);
    put_address(message, RTA_DST, listener);
    return commit(&batch, message) || (!is_wanted && (errno == ESRCH || errno == ENOENT));
}

bool links_divert(const char *interface, const struct address *listener, bool is_wanted) {
    return change_rule(AF_INET, interface, NULL, is_wanted) &&
           change_rule(AF_INET6, interface, NULL, is_wanted) && change_route(listener, is_wanted) &&
           change_rule(AF_INET, interface, listener, is_wanted);
}

struct rule_search {
    const char *interface;
    bool has_divert;
    bool has_prohibit;
};

static int note_rule(const struct nlmsghdr *message, void *context) {
    struct rule_search *search = context;
    const struct nlattr *name = find_after_header(message, sizeof(struct fib_rule_hdr), FRA_IIFNAME);
    const struct nlattr *priority = find_after_header(message, sizeof(struct fib_rule_hdr), FRA_PRIORITY);
    if (name && priority && strcmp(mnl_attr_get_str(name), search->interface) == 0) {
        search->has_divert |= mnl_attr_get_u32(priority) == DIVERT_PRIORITY;
        search->has_prohibit |= mnl_attr_get_u32(priority) == DIVERT_PRIORITY + 1;
    }
    return MNL_CB_OK;
}

bool links_is_diverted(const char *interface) {
    struct netlink_batch batch = {0};
    struct nlmsghdr *message = NULL;
    struct rule_search search = {.interface = interface};
    *(struct fib_rule_hdr *)begin(&batch, &message, RTM_GETRULE, NLM_F_DUMP, sizeof(struct fib_rule_hdr)) =
        (struct fib_rule_hdr){.family = AF_INET};
    return ask(&batch, message, note_rule, &search) && search.has_divert && search.has_prohibit;
}
