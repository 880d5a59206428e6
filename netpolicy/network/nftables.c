#include "netpolicy/network/nftables.h"

#include "base/sandbox_network.h"
#include "netpolicy/network/netlink.h"
#include "netpolicy/network/network.h"
#include "netpolicy/network/ruleset.h"

#include <errno.h>
#include <libnftnl/chain.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <libnftnl/udata.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nf_conntrack_tuple_common.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

enum {
    TABLE_PERSISTS = 0x4 /* NFT_TABLE_F_PERSIST, of Linux 6.9: it stays when its owner has gone */
};

static const uint32_t outsiders_mark = 0x6f757473; /* "outs" */

static struct nftnl_expr *add_expression(struct nftnl_rule *rule, const char *name) {
    struct nftnl_expr *expression = memory_require(nftnl_expr_alloc(name));
    nftnl_rule_add_expr(rule, expression);
    return expression;
}

static void compare(struct nftnl_rule *rule, unsigned operation, const void *value, size_t size) {
    struct nftnl_expr *comparison = add_expression(rule, "cmp");
    nftnl_expr_set_u32(comparison, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
    nftnl_expr_set_u32(comparison, NFTNL_EXPR_CMP_OP, operation);
    nftnl_expr_set(comparison, NFTNL_EXPR_CMP_DATA, value, (uint32_t)size);
}

static void match_meta(struct nftnl_rule *rule, unsigned key, unsigned operation, const void *value,
                       size_t size) {
    struct nftnl_expr *meta = add_expression(rule, "meta");
    nftnl_expr_set_u32(meta, NFTNL_EXPR_META_KEY, key);
    nftnl_expr_set_u32(meta, NFTNL_EXPR_META_DREG, NFT_REG_1);
    compare(rule, operation, value, size);
}

static void load_payload(struct nftnl_rule *rule, unsigned header, size_t offset, size_t size) {
    struct nftnl_expr *payload = add_expression(rule, "payload");
    nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_BASE, header);
    nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_OFFSET, (uint32_t)offset);
    nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_LEN, (uint32_t)size);
    nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
}

static void keep_bits(struct nftnl_rule *rule, const void *mask, size_t size) {
    struct nftnl_expr *bitwise = add_expression(rule, "bitwise");
    nftnl_expr_set_u32(bitwise, NFTNL_EXPR_BITWISE_SREG, NFT_REG_1);
    nftnl_expr_set_u32(bitwise, NFTNL_EXPR_BITWISE_DREG, NFT_REG_1);
    nftnl_expr_set_u32(bitwise, NFTNL_EXPR_BITWISE_LEN, (uint32_t)size);
    nftnl_expr_set(bitwise, NFTNL_EXPR_BITWISE_MASK, mask, (uint32_t)size);
    nftnl_expr_set(bitwise, NFTNL_EXPR_BITWISE_XOR, (uint8_t[16]){0}, (uint32_t)size);
}

static void keep_prefix(struct nftnl_rule *rule, unsigned bits, size_t size) {
    uint8_t mask[16] = {0};
    for (unsigned bit = 0; bit < bits; bit++)
        mask[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
    keep_bits(rule, mask, size);
}

static void match_address(struct nftnl_rule *rule, const struct range *range, bool is_source) {
    bool is_v4 = address_is_v4(&range->base);
    struct slice bytes = address_wire_bytes(&range->base);
    match_meta(rule, NFT_META_NFPROTO, NFT_CMP_EQ, &(uint8_t){is_v4 ? NFPROTO_IPV4 : NFPROTO_IPV6}, 1);
    if (!range->bits)
        return;
    load_payload(rule, NFT_PAYLOAD_NETWORK_HEADER,
                 (is_v4 ? offsetof(struct iphdr, saddr) : offsetof(struct ip6_hdr, ip6_src)) +
                     (is_source ? 0 : bytes.length),
                 bytes.length);
    if (range->bits < 128)
        keep_prefix(rule, range_wire_bits(range), bytes.length);
    compare(rule, NFT_CMP_EQ, bytes.data, bytes.length);
}

static struct nftnl_expr *add_verdict(struct nftnl_rule *rule, int verdict) {
    struct nftnl_expr *immediate = add_expression(rule, "immediate");
    nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
    nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_VERDICT, (uint32_t)verdict);
    return immediate;
}

static void load_value(struct nftnl_rule *rule, unsigned into, const void *value, size_t size) {
    struct nftnl_expr *immediate = add_expression(rule, "immediate");
    nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_DREG, into);
    nftnl_expr_set(immediate, NFTNL_EXPR_IMM_DATA, value, (uint32_t)size);
}

static void add_capture(struct nftnl_rule *rule) {
    load_value(rule, NFT_REG_1, &(uint16_t){htons(DNS_PORT)}, sizeof(uint16_t));
    struct nftnl_expr *tproxy = add_expression(rule, "tproxy");
    nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_FAMILY, NFPROTO_UNSPEC);
    nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_REG_PORT, NFT_REG_1);
}

static void add_translation(struct nftnl_rule *rule, const struct endpoint *listener) {
    load_value(rule, NFT_REG_1, address_wire_bytes(&listener->address).data, 4);
    load_value(rule, NFT_REG_2, &(uint16_t){htons(listener->port)}, sizeof(uint16_t));
    struct nftnl_expr *nat = add_expression(rule, "nat");
    nftnl_expr_set_u32(nat, NFTNL_EXPR_NAT_TYPE, NFT_NAT_DNAT);
    nftnl_expr_set_u32(nat, NFTNL_EXPR_NAT_FAMILY, NFPROTO_IPV4);
    nftnl_expr_set_u32(nat, NFTNL_EXPR_NAT_REG_ADDR_MIN, NFT_REG_1);
    nftnl_expr_set_u32(nat, NFTNL_EXPR_NAT_REG_PROTO_MIN, NFT_REG_2);
}

static void load_tracking(struct nftnl_rule *rule, unsigned key) {
    struct nftnl_expr *tracking = add_expression(rule, "ct");
    nftnl_expr_set_u32(tracking, NFTNL_EXPR_CT_KEY, key);
    nftnl_expr_set_u32(tracking, NFTNL_EXPR_CT_DREG, NFT_REG_1);
}

static void match_reply(struct nftnl_rule *rule) {
    load_tracking(rule, NFT_CT_DIRECTION);
    compare(rule, NFT_CMP_EQ, &(uint8_t){IP_CT_DIR_REPLY}, 1);
}

static void match_related(struct nftnl_rule *rule) {
    load_tracking(rule, NFT_CT_STATE);
    compare(rule, NFT_CMP_EQ, &(uint32_t){NF_CT_STATE_BIT(IP_CT_RELATED)}, sizeof(uint32_t));
}

static void match_connection(struct nftnl_rule *rule, uint32_t mark) {
    load_tracking(rule, NFT_CT_MARK);
    compare(rule, NFT_CMP_EQ, &mark, sizeof mark);
}

/* The kernel confirms a connection once its first packet has passed every rule. */
static void mark_new_connection(struct nftnl_rule *rule, uint32_t mark) {
    load_tracking(rule, NFT_CT_STATUS);
    keep_bits(rule, &(uint32_t){IPS_CONFIRMED}, sizeof(uint32_t));
    compare(rule, NFT_CMP_EQ, &(uint32_t){0}, sizeof(uint32_t));
    load_value(rule, NFT_REG_1, &mark, sizeof mark);
    struct nftnl_expr *tracking = add_expression(rule, "ct");
    nftnl_expr_set_u32(tracking, NFTNL_EXPR_CT_KEY, NFT_CT_MARK);
    nftnl_expr_set_u32(tracking, NFTNL_EXPR_CT_SREG, NFT_REG_1);
}

static void match_route(struct nftnl_rule *rule, unsigned flags, unsigned result, uint32_t wanted) {
    struct nftnl_expr *route = add_expression(rule, "fib");
    nftnl_expr_set_u32(route, NFTNL_EXPR_FIB_FLAGS, flags);
    nftnl_expr_set_u32(route, NFTNL_EXPR_FIB_RESULT, result);
    nftnl_expr_set_u32(route, NFTNL_EXPR_FIB_DREG, NFT_REG_1);
    compare(rule, NFT_CMP_EQ, &wanted, sizeof wanted);
}

static void match_passage(struct nftnl_rule *rule, const struct ruleset *set,
                          const struct filter_rule *filter) {
    static const unsigned keys[] = {[PASSAGE_NOT_FROM] = NFT_META_IIFNAME,
                                    [PASSAGE_FROM] = NFT_META_IIFNAME,
                                    [PASSAGE_TO] = NFT_META_OIFNAME,
                                    [PASSAGE_ACROSS] = NFT_META_BRI_IIFNAME};
    char name[IF_NAMESIZE] = {0};
    slice_to_string(slice_of(set->interface), name, sizeof name);
    if (filter->passage == PASSAGE_OFF_LOOPBACK)
        match_meta(rule, filter->chain == CHAIN_OUTPUT ? NFT_META_OIF : NFT_META_IIF, NFT_CMP_NEQ,
                   &(uint32_t){LOOPBACK_INDEX}, sizeof(uint32_t));
    else if (filter->passage)
        match_meta(rule, keys[filter->passage],
                   filter->passage == PASSAGE_NOT_FROM ? NFT_CMP_NEQ : NFT_CMP_EQ, name, sizeof name);
}

static void add_action(struct nftnl_rule *rule, const struct ruleset *set, enum action action) {
    if (action == ACTION_TRANSLATE) {
        add_translation(rule, &set->listener);
    } else if (action == ACTION_RESET || action == ACTION_REJECT) {
        struct nftnl_expr *reject = add_expression(rule, "reject");
        nftnl_expr_set_u32(reject, NFTNL_EXPR_REJECT_TYPE,
                           action == ACTION_RESET ? NFT_REJECT_TCP_RST : NFT_REJECT_ICMPX_UNREACH);
        nftnl_expr_set_u8(reject, NFTNL_EXPR_REJECT_CODE,
                          action == ACTION_RESET ? 0 : NFT_REJECT_ICMPX_ADMIN_PROHIBITED);
    } else if (action == ACTION_NOTE_OUTSIDER || action == ACTION_NOTE_PEER) {
        mark_new_connection(rule, action == ACTION_NOTE_PEER ? PEER_MARK : outsiders_mark);
    } else if (action == ACTION_REFUSE) {
        nftnl_expr_set_str(add_verdict(rule, NFT_JUMP), NFTNL_EXPR_IMM_CHAIN, chains[CHAIN_REFUSE].name);
    } else {
        if (action == ACTION_CAPTURE)
            add_capture(rule);
        add_verdict(rule, action == ACTION_DROP ? NF_DROP : NF_ACCEPT);
    }
}

static void add_counter(struct nftnl_rule *rule, const char *comment) {
    add_expression(rule, "counter");
    struct nftnl_udata_buf *data = memory_require(nftnl_udata_buf_alloc(NFT_USERDATA_MAXLEN));
    nftnl_udata_put_strz(data, NFTNL_UDATA_RULE_COMMENT, comment);
    nftnl_rule_set_data(rule, NFTNL_RULE_USERDATA, nftnl_udata_buf_data(data), nftnl_udata_buf_len(data));
    nftnl_udata_buf_free(data);
}

static struct nlmsghdr *begin_message(struct netlink_batch *batch, const struct ruleset *set, uint16_t type,
                                      uint16_t flags) {
    return nftnl_nlmsg_build_hdr(netlink_room(batch), type, set->family, flags, 0);
}

static void put_rule(struct netlink_batch *batch, const struct ruleset *set,
                     const struct filter_rule *filter) {
    struct nftnl_rule *rule = memory_require(nftnl_rule_alloc());
    nftnl_rule_set_str(rule, NFTNL_RULE_TABLE, set->table);
    nftnl_rule_set_str(rule, NFTNL_RULE_CHAIN, chains[filter->chain].name);
    match_passage(rule, set, filter);
    if (filter->has_false_source)
        match_route(rule, NFTA_FIB_F_SADDR | NFTA_FIB_F_IIF | NFTA_FIB_F_PRESENT, NFT_FIB_RESULT_OIF, 0);
    if (filter->is_to_own_address)
        match_route(rule, NFTA_FIB_F_DADDR, NFT_FIB_RESULT_ADDRTYPE, RTN_LOCAL);
    if (filter->is_outsiders)
        match_connection(rule, outsiders_mark);
    if (filter->is_peers)
        match_connection(rule, PEER_MARK);
    if (filter->has_peer_mark)
        match_meta(rule, NFT_META_MARK, NFT_CMP_EQ, &(uint32_t){PEER_MARK}, sizeof(uint32_t));
    if (filter->is_related)
        match_related(rule);
    if (filter->is_reply)
        match_reply(rule);
    if (filter->destination)
        match_address(rule, filter->destination, false);
    if (filter->source)
        match_address(rule, filter->source, true);
    if (filter->protocol)
        match_meta(rule, NFT_META_L4PROTO, NFT_CMP_EQ, &filter->protocol, 1);
    if (filter->icmp_type) {
        load_payload(rule, NFT_PAYLOAD_TRANSPORT_HEADER, 0, 1);
        compare(rule, NFT_CMP_EQ, &filter->icmp_type, 1);
    }
    if (filter->port) {
        load_payload(rule, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct udphdr, dest), sizeof(uint16_t));
        compare(rule, NFT_CMP_EQ, &(uint16_t){htons(filter->port)}, sizeof(uint16_t));
    }
    if (filter->counter)
        add_counter(rule, filter->counter);
    add_action(rule, set, filter->action);
    /* An answer for each rule could overflow the socket. A rule that fails is answered in any case. */
    bool is_last = filter == &set->rules.items[set->rules.count - 1];
    struct nlmsghdr *message =
        begin_message(batch, set, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND | (is_last ? NLM_F_ACK : 0));
    nftnl_rule_nlmsg_build_payload(message, rule);
    netlink_add(batch, message);
    nftnl_rule_free(rule);
}

static void put_chain(struct netlink_batch *batch, const struct ruleset *set, const struct chain *described) {
    struct nftnl_chain *chain = memory_require(nftnl_chain_alloc());
    nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, set->table);
    nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, described->name);
    if (described->hook_name) {
        nftnl_chain_set_str(chain, NFTNL_CHAIN_TYPE, described->type);
        nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, described->hook);
        nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, described->priority);
        nftnl_chain_set_u32(chain, NFTNL_CHAIN_POLICY, set->interface ? NF_ACCEPT : NF_DROP);
    }
    struct nlmsghdr *message = begin_message(batch, set, NFT_MSG_NEWCHAIN, NLM_F_CREATE | NLM_F_ACK);
    nftnl_chain_nlmsg_build_payload(message, chain);
    netlink_add(batch, message);
    nftnl_chain_free(chain);
}

static void put_table(struct netlink_batch *batch, const struct ruleset *set, uint16_t type) {
    struct nlmsghdr *message = begin_message(batch, set, type, NLM_F_ACK);
    mnl_attr_put_strz(message, NFTA_TABLE_NAME, set->table);
    netlink_add(batch, message);
}

static void put_new_table(struct netlink_batch *batch, const struct ruleset *set, uint32_t flags) {
    struct nlmsghdr *message =
        begin_message(batch, set, NFT_MSG_NEWTABLE, NLM_F_CREATE | NLM_F_EXCL | NLM_F_ACK);
    mnl_attr_put_strz(message, NFTA_TABLE_NAME, set->table);
    mnl_attr_put_u32(message, NFTA_TABLE_FLAGS, htonl(flags));
    netlink_add(batch, message);
}

int nftables_open(struct error *error) {
    int socket = netlink_open(NETLINK_NETFILTER);
    if (socket < 0)
        error_set(error, "cannot reach nftables in the kernel: %m");
    return socket;
}

static bool has_table(int socket, const struct ruleset *set) {
    struct netlink_batch batch = {0};
    put_table(&batch, set, NFT_MSG_GETTABLE);
    return netlink_commit(socket, &batch);
}

static int note_owner(const struct nlmsghdr *message, void *is_owned) {
    struct nftnl_table *table = memory_require(nftnl_table_alloc());
    *(bool *)is_owned = nftnl_table_nlmsg_parse(message, table) == 0 &&
                        (nftnl_table_get_u32(table, NFTNL_TABLE_FLAGS) & NFT_TABLE_F_OWNER);
    nftnl_table_free(table);
    return MNL_CB_OK;
}

bool nftables_is_owned(int socket, const struct ruleset *set) {
    struct netlink_batch batch = {0};
    bool is_owned = false;
    put_table(&batch, set, NFT_MSG_GETTABLE);
    return netlink_dump(socket, &batch, note_owner, &is_owned) && is_owned;
}

bool nftables_remove(int socket, const struct ruleset *set, struct error *error) {
    if (!has_table(socket, set))
        return true;
    struct netlink_batch batch = {0};
    netlink_add(&batch, nftnl_batch_begin(netlink_room(&batch), 0));
    put_table(&batch, set, NFT_MSG_DELTABLE);
    netlink_add(&batch, nftnl_batch_end(netlink_room(&batch), 0));
    return netlink_commit(socket, &batch) ||
           fail(error, "cannot remove the nftables table %s: %m", set->table);
}

static bool replace_table(int socket, const struct ruleset *set, uint32_t flags) {
    struct netlink_batch batch = {0};
    netlink_add(&batch, nftnl_batch_begin(netlink_room(&batch), 0));
    /* The table is deleted only if it exists, since a deletion makes the kernel wait for a grace period,
     * which would slow a launch. */
    if (has_table(socket, set))
        put_table(&batch, set, NFT_MSG_DELTABLE);
    put_new_table(&batch, set, flags);
    for (size_t i = 0; i < CHAIN_COUNT; i++)
        if (set->chains & 1U << i)
            put_chain(&batch, set, &chains[i]);
    vector_each (rule, &set->rules)
        put_rule(&batch, set, rule);
    netlink_add(&batch, nftnl_batch_end(netlink_room(&batch), 0));
    return netlink_commit(socket, &batch);
}

bool nftables_install(int socket, const struct ruleset *set, struct error *error) {
    /* An older kernel refuses a flag that it does not know. */
    return (set->is_held && replace_table(socket, set, NFT_TABLE_F_OWNER | TABLE_PERSISTS)) ||
           replace_table(socket, set, set->is_held ? NFT_TABLE_F_OWNER : 0) ||
           fail(error, "cannot install the nftables rules: %m%s",
                errno == EPERM ? ""
                               : " (the kernel needs the modules nf_tables, nft_reject_inet and nft_tproxy; "
                                 "for a container or a guest, nft_nat, nft_ct and nft_fib_inet)");
}

static int add_packets(struct nftnl_expr *expression, void *total) {
    if (strcmp(nftnl_expr_get_str(expression, NFTNL_EXPR_NAME), "counter") == 0)
        *(uint64_t *)total += nftnl_expr_get_u64(expression, NFTNL_EXPR_CTR_PACKETS);
    return 0;
}

static int note_rule(const struct nlmsghdr *message, void *context) {
    struct nftables_state *state = context;
    struct nftnl_rule *rule = memory_require(nftnl_rule_alloc());
    if (nftnl_rule_nlmsg_parse(message, rule) == 0) {
        uint32_t size = 0;
        const void *comment = nftnl_rule_get_data(rule, NFTNL_RULE_USERDATA, &size);
        bool is_metadata = comment && memmem(comment, size, COUNTER_METADATA, sizeof COUNTER_METADATA);
        nftnl_expr_foreach(rule, add_packets, is_metadata ? &state->metadata_packets : &state->other_packets);
        state->rule_count++;
    }
    nftnl_rule_free(rule);
    return MNL_CB_OK;
}

bool nftables_read(int socket, const struct ruleset *set, struct nftables_state *state, struct error *error) {
    *state = (struct nftables_state){0};
    struct netlink_batch batch = {0};
    struct nlmsghdr *message = begin_message(&batch, set, NFT_MSG_GETRULE, NLM_F_DUMP);
    mnl_attr_put_strz(message, NFTA_RULE_TABLE, set->table);
    netlink_add(&batch, message);
    return netlink_dump(socket, &batch, note_rule, state) ||
           fail(error, "cannot read the nftables rules: %m");
}
