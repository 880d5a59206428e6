#include "netpolicy/network/ruleset.h"

#include "base/address_class.h"
#include "base/sandbox_network.h"

#include <linux/netfilter.h>
#include <netinet/icmp6.h>

const struct chain chains[CHAIN_COUNT] = {
    [CHAIN_REFUSE] = {.name = "refuse"},
    [CHAIN_OUTPUT] = {.name = "output",
                      .hook_name = "output",
                      .hook = NF_INET_LOCAL_OUT,
                      .priority = 0,
                      .priority_name = "filter",
                      .type = "filter"},
    [CHAIN_CAPTURE] = {.name = "capture",
                       .hook_name = "prerouting",
                       .hook = NF_INET_PRE_ROUTING,
                       .priority = -150,
                       .priority_name = "mangle",
                       .type = "filter"},
    /* It comes before Docker's rules. */
    [CHAIN_TRANSLATE] = {.name = "translate",
                         .hook_name = "prerouting",
                         .hook = NF_INET_PRE_ROUTING,
                         .priority = -110,
                         .priority_name = "dstnat - 10",
                         .type = "nat"},
    [CHAIN_INPUT] = {.name = "input",
                     .hook_name = "input",
                     .hook = NF_INET_LOCAL_IN,
                     .priority = 0,
                     .priority_name = "filter",
                     .type = "filter"},
    [CHAIN_FORWARD] = {.name = "forward",
                       .hook_name = "forward",
                       .hook = NF_INET_FORWARD,
                       .priority = 0,
                       .priority_name = "filter",
                       .type = "filter"},
};

/* Smaller clouds have their metadata service at other link-local addresses. */
static const struct range link_local[] = {RANGE_V4(169, 254, 0, 0, 16), RANGE_V6(10, 0xfe, 0x80)};

static const struct range localhost[] = {RANGE_V4(127, 0, 0, 1, 32), RANGE_V6(128, [15] = 1)};

static void add_for_each(struct arena *arena, struct ruleset *set, struct filter_rule rule,
                         const struct range *ranges, size_t count) {
    for (size_t i = 0; i < count; i++) {
        rule.destination = &ranges[i];
        vector_push(arena, &set->rules, rule);
    }
}

/* The sandbox's own servers, the proxy's replies, and DNS over UDP, which the proxy's socket takes. */
static void accept_local_traffic(struct arena *arena, struct ruleset *set, enum chain_id chain) {
    struct range *own = arena_new(arena, 3 * sizeof *own);
    own[0] = (struct range){sandbox_own_address, 128};
    own[1] = (struct range)RANGE_V4(127, 0, 0, 0, 8);
    own[2] = (struct range)RANGE_V6(128, [15] = 1);
    add_for_each(arena, set, (struct filter_rule){.chain = chain, .action = ACTION_ACCEPT}, own, 3);
    vector_push(arena, &set->rules,
                ((struct filter_rule){
                    .chain = chain, .action = ACTION_ACCEPT, .protocol = IPPROTO_UDP, .port = DNS_PORT}));
}

#define ADD(set, ...) vector_push(arena, &(set)->rules, ((struct filter_rule){.chain = __VA_ARGS__}))

static void add_refusing(struct arena *arena, struct ruleset *set) {
    ADD(set, CHAIN_REFUSE, ACTION_RESET, .protocol = IPPROTO_TCP);
    ADD(set, CHAIN_REFUSE, ACTION_REJECT);
}

static void refuse_metadata(struct arena *arena, struct ruleset *set, enum chain_id chain) {
    struct filter_rule metadata = {.chain = chain, .action = ACTION_REFUSE, .counter = COUNTER_METADATA};
    add_for_each(arena, set, metadata, metadata_ranges, metadata_range_count);
    add_for_each(arena, set, metadata, link_local, COUNT_OF(link_local));
}

static struct ruleset begin_for_namespace(struct arena *arena) {
    struct ruleset set = {.table = TABLE_NAME,
                          .family = NFPROTO_INET,
                          .chains = 1 << CHAIN_REFUSE | 1 << CHAIN_OUTPUT | 1 << CHAIN_CAPTURE |
                                    1 << CHAIN_FORWARD};
    add_refusing(arena, &set);
    return set;
}

/* These two end both chains, once all that is not on loopback has been judged. */
static void add_local_rules(struct arena *arena, struct ruleset *set, const port_vector *host_ports) {
    accept_local_traffic(arena, set, CHAIN_OUTPUT);
    vector_each (port, host_ports)
        add_for_each(
            arena, set,
            (struct filter_rule){
                .chain = CHAIN_CAPTURE, .action = ACTION_CAPTURE, .protocol = IPPROTO_TCP, .port = *port},
            localhost, COUNT_OF(localhost));
    accept_local_traffic(arena, set, CHAIN_CAPTURE);
}

static void capture_the_rest(struct arena *arena, struct ruleset *set) {
    ADD(set, CHAIN_OUTPUT, ACTION_ACCEPT, .protocol = IPPROTO_TCP);
    ADD(set, CHAIN_OUTPUT, ACTION_REFUSE, .counter = COUNTER_OTHER);
    ADD(set, CHAIN_CAPTURE, ACTION_CAPTURE, .protocol = IPPROTO_TCP);
    ADD(set, CHAIN_CAPTURE, ACTION_REFUSE);
}

struct ruleset ruleset_for_namespace(struct arena *arena, const port_vector *host_ports) {
    struct ruleset set = begin_for_namespace(arena);
    refuse_metadata(arena, &set, CHAIN_OUTPUT);
    /* There is no other interface. Should someone add one, it leads nowhere. */
    ADD(&set, CHAIN_OUTPUT, ACTION_REFUSE, PASSAGE_OFF_LOOPBACK, .counter = COUNTER_OTHER);
    ADD(&set, CHAIN_CAPTURE, ACTION_DROP, PASSAGE_OFF_LOOPBACK);
    add_local_rules(arena, &set, host_ports);
    capture_the_rest(arena, &set);
    return set;
}

/* IPv6's counterpart of ARP, which only the kernel can send. */
static void accept_neighbour_discovery(struct arena *arena, struct ruleset *set, enum chain_id chain) {
    ADD(set, chain, ACTION_ACCEPT, .protocol = IPPROTO_ICMPV6, .icmp_type = ND_NEIGHBOR_SOLICIT);
    ADD(set, chain, ACTION_ACCEPT, .protocol = IPPROTO_ICMPV6, .icmp_type = ND_NEIGHBOR_ADVERT);
}

static void admit_inbound(struct arena *arena, struct ruleset *set,
                          const struct container_openings *openings) {
    ADD(set, CHAIN_CAPTURE, ACTION_NOTE_OUTSIDER, PASSAGE_OFF_LOOPBACK);
    ADD(set, CHAIN_CAPTURE, ACTION_DROP, PASSAGE_OFF_LOOPBACK, .protocol = IPPROTO_TCP, .port = DNS_PORT);
    vector_each (inbound, &openings->inbound)
        ADD(set, CHAIN_CAPTURE, ACTION_ACCEPT, PASSAGE_OFF_LOOPBACK, .protocol = IPPROTO_TCP,
            .port = inbound->port, .source = inbound->has_source ? &inbound->source : NULL);
    vector_each (address, &openings->node_addresses)
        ADD(set, CHAIN_CAPTURE, ACTION_ACCEPT, PASSAGE_OFF_LOOPBACK, .protocol = IPPROTO_TCP,
            .source = address);
    ADD(set, CHAIN_CAPTURE, ACTION_ACCEPT, PASSAGE_OFF_LOOPBACK, .is_related = true, .is_outsiders = true);
    ADD(set, CHAIN_CAPTURE, ACTION_RESET, PASSAGE_OFF_LOOPBACK, .protocol = IPPROTO_TCP);
    ADD(set, CHAIN_CAPTURE, ACTION_DROP, PASSAGE_OFF_LOOPBACK);
}

/* What is sent to the address of one of the container's interfaces is never captured, or a stranger at a port
 * that a forwarder passes on could use the container's credentials. A forwarder hides who called. */
static void judge_own_addresses(struct arena *arena, struct ruleset *set,
                                const struct container_openings *openings) {
    vector_each (inbound, &openings->inbound)
        if (openings->has_forwarder_inside && !inbound->has_source)
            ADD(set, CHAIN_OUTPUT, ACTION_ACCEPT, .is_to_own_address = true, .protocol = IPPROTO_TCP,
                .port = inbound->port);
    ADD(set, CHAIN_OUTPUT, openings->has_forwarder_inside ? ACTION_REFUSE : ACTION_ACCEPT,
        .is_to_own_address = true);
    ADD(set, CHAIN_CAPTURE, ACTION_ACCEPT, .is_to_own_address = true);
}

/* Each packet that leaves must have the socket's mark, so the container cannot take over such a connection.
 */
static void let_proxy_reach_peers(struct arena *arena, struct ruleset *set) {
    ADD(set, CHAIN_OUTPUT, ACTION_NOTE_PEER, .has_peer_mark = true);
    ADD(set, CHAIN_OUTPUT, ACTION_ACCEPT, .has_peer_mark = true);
    ADD(set, CHAIN_CAPTURE, ACTION_ACCEPT, PASSAGE_OFF_LOOPBACK, .is_peers = true);
}

struct ruleset ruleset_for_container(struct arena *arena, const struct container_openings *openings) {
    static const struct range dockers_resolver = RANGE_V4(127, 0, 0, 11, 32); /* it asks from the host */
    struct ruleset made = begin_for_namespace(arena);
    struct ruleset *set = &made;
    accept_neighbour_discovery(arena, set, CHAIN_OUTPUT);
    /* To be a reply is not enough: over loopback a program can begin a connection from any IPv6 address. An
     * outsider's own address may be link-local, as some networks make the node's. */
    ADD(set, CHAIN_OUTPUT, ACTION_ACCEPT, .is_reply = true, .is_outsiders = true);
    refuse_metadata(arena, set, CHAIN_OUTPUT);
    if (openings->has_peers)
        let_proxy_reach_peers(arena, set);
    ADD(set, CHAIN_OUTPUT, ACTION_REFUSE, PASSAGE_OFF_LOOPBACK, .counter = COUNTER_OTHER);
    ADD(set, CHAIN_OUTPUT, ACTION_REFUSE, .destination = &dockers_resolver, .counter = COUNTER_OTHER);
    ADD(set, CHAIN_OUTPUT, ACTION_ACCEPT, .is_reply = true);
    accept_neighbour_discovery(arena, set, CHAIN_CAPTURE);
    admit_inbound(arena, set, openings);
    add_local_rules(arena, set, &openings->host_ports);
    judge_own_addresses(arena, set, openings);
    capture_the_rest(arena, set);
    return made;
}

struct ruleset ruleset_for_interface(struct arena *arena, const char *interface,
                                     const struct endpoint *listener) {
    static const struct range any_v6 = RANGE_V6(0, 0);
    struct ruleset made = {.table = arena_format(arena, TABLE_NAME "-%s", interface),
                           .family = NFPROTO_INET,
                           .interface = interface,
                           .listener = *listener,
                           .chains = (1 << CHAIN_COUNT) - 1 - (1 << CHAIN_OUTPUT)};
    struct ruleset *set = &made;
    struct range *own = arena_new(arena, sizeof *own);
    *own = (struct range){listener->address, 128};
    add_refusing(arena, set);
    ADD(set, CHAIN_CAPTURE, ACTION_ACCEPT, PASSAGE_NOT_FROM);
    /* A packet with a false source is dropped, since an answer or a refusal that quotes it would leave the
     * host for that address. */
    ADD(set, CHAIN_CAPTURE, ACTION_DROP, .has_false_source = true);
    ADD(set, CHAIN_CAPTURE, ACTION_ACCEPT, .is_reply = true);
    ADD(set, CHAIN_CAPTURE, ACTION_REFUSE,
        .destination = &any_v6); /* not counted, since every guest sends IPv6 unasked */
    refuse_metadata(arena, set, CHAIN_CAPTURE);
    ADD(set, CHAIN_CAPTURE, ACTION_ACCEPT, .protocol = IPPROTO_TCP);
    ADD(set, CHAIN_CAPTURE, ACTION_ACCEPT, .protocol = IPPROTO_UDP, .port = DNS_PORT);
    ADD(set, CHAIN_CAPTURE, ACTION_REFUSE, .counter = COUNTER_OTHER);
    /* nft cannot read its own listing back if a rule changes the port and names no protocol. */
    ADD(set, CHAIN_TRANSLATE, ACTION_TRANSLATE, PASSAGE_FROM, .protocol = IPPROTO_TCP);
    ADD(set, CHAIN_TRANSLATE, ACTION_TRANSLATE, PASSAGE_FROM, .protocol = IPPROTO_UDP);

    /* The input rules catch connections that were open before these rules, and so are not translated. */
    ADD(set, CHAIN_INPUT, ACTION_ACCEPT, PASSAGE_FROM, .destination = own);
    ADD(set, CHAIN_INPUT, ACTION_ACCEPT, PASSAGE_FROM, .is_reply = true);
    ADD(set, CHAIN_INPUT, ACTION_REFUSE, PASSAGE_FROM);
    ADD(set, CHAIN_FORWARD, ACTION_DROP, PASSAGE_FROM);
    ADD(set, CHAIN_FORWARD, ACTION_DROP, PASSAGE_TO);
    return made;
}

struct ruleset ruleset_for_bridge(struct arena *arena, const char *interface) {
    struct ruleset made = {.table = arena_format(arena, TABLE_NAME "-%s", interface),
                           .family = NFPROTO_BRIDGE,
                           .interface = interface,
                           .chains = 1 << CHAIN_FORWARD};
    ADD(&made, CHAIN_FORWARD, ACTION_DROP, PASSAGE_ACROSS);
    return made;
}

struct ruleset ruleset_held(struct arena *arena, struct ruleset set) {
    set.table = arena_format(arena, TABLE_NAME "_held-%s", set.interface);
    set.is_held = true;
    return set;
}

static void format_rule(const struct ruleset *set, const struct filter_rule *rule, struct buffer *out) {
    static const char *const actions[] = {
        [ACTION_ACCEPT] = "accept",
        [ACTION_DROP] = "drop",
        [ACTION_REFUSE] = "jump refuse",
        [ACTION_RESET] = "reject with tcp reset",
        [ACTION_REJECT] = "reject with icmpx admin-prohibited",
        [ACTION_CAPTURE] = "tproxy to :53 accept",
    };
    static const char *const passages[] = {[PASSAGE_NOT_FROM] = "iifname !=",
                                           [PASSAGE_FROM] = "iifname",
                                           [PASSAGE_TO] = "oifname",
                                           [PASSAGE_ACROSS] = "meta ibrname"};
    const char *protocol = rule->protocol == IPPROTO_TCP ? "tcp" : "udp";
    buffer_append(out, SLICE("\t\t"));
    if (rule->passage == PASSAGE_OFF_LOOPBACK)
        buffer_append_format(out, "%s != \"lo\" ", rule->chain == CHAIN_OUTPUT ? "oif" : "iif");
    else if (rule->passage)
        buffer_append_format(out, "%s \"%s\" ", passages[rule->passage], set->interface);
    if (rule->has_false_source)
        buffer_append(out, SLICE("fib saddr . iif oif missing "));
    if (rule->is_reply)
        buffer_append(out, SLICE("ct direction reply "));
    if (rule->destination && !rule->destination->bits)
        buffer_append(out, SLICE("meta nfproto ipv6 "));
    else if (rule->destination)
        buffer_append_format(out, "%s daddr %s ", address_is_v4(&rule->destination->base) ? "ip" : "ip6",
                             range_format(rule->destination).text);
    if (rule->port)
        buffer_append_format(out, "%s dport %u ", protocol, rule->port);
    else if (rule->protocol)
        buffer_append_format(out, "meta l4proto %s ", protocol);
    if (rule->action == ACTION_TRANSLATE)
        buffer_append_format(out, "dnat ip to %s\n", endpoint_format(&set->listener).text);
    else if (rule->counter)
        buffer_append_format(out, "counter %s comment \"%s\"\n", actions[rule->action], rule->counter);
    else
        buffer_append_format(out, "%s\n", actions[rule->action]);
}

void ruleset_format(const struct ruleset *set, struct buffer *out) {
    buffer_append_format(out, "table %s %s {\n", set->family == NFPROTO_INET ? "inet" : "bridge", set->table);
    const char *gap = "";
    for (enum chain_id id = 0; id < CHAIN_COUNT; id++) {
        const struct chain *chain = &chains[id];
        if (!(set->chains & 1U << id))
            continue;
        buffer_append_format(out, "%s\tchain %s {\n", gap, chain->name);
        if (chain->hook_name)
            buffer_append_format(out, "\t\ttype %s hook %s priority %s; policy %s;\n", chain->type,
                                 chain->hook_name, set->family == NFPROTO_INET ? chain->priority_name : "0",
                                 set->interface ? "accept" : "drop");
        vector_each (rule, &set->rules)
            if (rule->chain == id)
                format_rule(set, rule, out);
        buffer_append(out, SLICE("\t}\n"));
        gap = "\n";
    }
    buffer_append(out, SLICE("}\n"));
}
