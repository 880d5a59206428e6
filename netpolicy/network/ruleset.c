#include "netpolicy/network/ruleset.h"

#include "base/address_class.h"
#include "base/sandbox_network.h"

#include <linux/netfilter.h>

const struct chain chains[CHAIN_COUNT] = {
    [CHAIN_REFUSE] = {"refuse"},
    [CHAIN_OUTPUT] = {"output", "output", NF_INET_LOCAL_OUT, 0, "filter"},
    [CHAIN_CAPTURE] = {"capture", "prerouting", NF_INET_PRE_ROUTING, -150, "mangle"},
    [CHAIN_FORWARD] = {"forward", "forward", NF_INET_FORWARD, 0, "filter"},
};

/* Smaller clouds put their metadata elsewhere in these. */
static const struct range link_local[] = {RANGE_V4(169, 254, 0, 0, 16), RANGE_V6(10, 0xfe, 0x80)};

static const struct range localhost[] = {RANGE_V4(127, 0, 0, 1, 32), RANGE_V6(128, [15] = 1)};

static void add_for_each(struct arena *arena, filter_rule_vector *rules, struct filter_rule rule,
                         const struct range *ranges, size_t count) {
    for (size_t i = 0; i < count; i++) {
        rule.destination = &ranges[i];
        vector_push(arena, rules, rule);
    }
}

/* The sandbox's own servers, the proxy's replies, and DNS over UDP, which the proxy's socket takes. */
static void accept_local_traffic(struct arena *arena, filter_rule_vector *rules, enum chain_id chain) {
    struct range *own = arena_new(arena, 3 * sizeof *own);
    own[0] = (struct range){sandbox_own_address, 128};
    own[1] = (struct range)RANGE_V4(127, 0, 0, 0, 8);
    own[2] = (struct range)RANGE_V6(128, [15] = 1);
    add_for_each(arena, rules, (struct filter_rule){chain, ACTION_ACCEPT}, own, 3);
    vector_push(arena, rules,
                ((struct filter_rule){chain, ACTION_ACCEPT, .protocol = IPPROTO_UDP, .port = DNS_PORT}));
}

filter_rule_vector ruleset_build(struct arena *arena, const port_vector *host_ports) {
    filter_rule_vector rules = {0};
#define ADD(...) vector_push(arena, &rules, ((struct filter_rule){__VA_ARGS__}))
    ADD(CHAIN_REFUSE, ACTION_RESET, .protocol = IPPROTO_TCP);
    ADD(CHAIN_REFUSE, ACTION_REJECT);

    struct filter_rule metadata = {CHAIN_OUTPUT, ACTION_REFUSE, .counter = COUNTER_METADATA};
    add_for_each(arena, &rules, metadata, metadata_ranges, metadata_range_count);
    add_for_each(arena, &rules, metadata, link_local, COUNT_OF(link_local));
    /* There is no other interface. Should someone add one, it leads nowhere. */
    ADD(CHAIN_OUTPUT, ACTION_REFUSE, .is_off_loopback = true, .counter = COUNTER_OTHER);
    accept_local_traffic(arena, &rules, CHAIN_OUTPUT);
    ADD(CHAIN_OUTPUT, ACTION_ACCEPT, .protocol = IPPROTO_TCP);
    ADD(CHAIN_OUTPUT, ACTION_REFUSE, .counter = COUNTER_OTHER);

    ADD(CHAIN_CAPTURE, ACTION_DROP, .is_off_loopback = true);
    vector_each (port, host_ports)
        add_for_each(
            arena, &rules,
            (struct filter_rule){CHAIN_CAPTURE, ACTION_CAPTURE, .protocol = IPPROTO_TCP, .port = *port},
            localhost, COUNT_OF(localhost));
    accept_local_traffic(arena, &rules, CHAIN_CAPTURE);
    ADD(CHAIN_CAPTURE, ACTION_CAPTURE, .protocol = IPPROTO_TCP);
    ADD(CHAIN_CAPTURE, ACTION_REFUSE);
#undef ADD
    return rules;
}

static void format_rule(const struct filter_rule *rule, struct buffer *out) {
    static const char *const actions[] = {
        [ACTION_ACCEPT] = "accept",
        [ACTION_DROP] = "drop",
        [ACTION_REFUSE] = "jump refuse",
        [ACTION_RESET] = "reject with tcp reset",
        [ACTION_REJECT] = "reject with icmpx admin-prohibited",
        [ACTION_CAPTURE] = "tproxy to :53 accept",
    };
    const char *protocol = rule->protocol == IPPROTO_TCP ? "tcp" : "udp";
    buffer_append(out, SLICE("\t\t"));
    if (rule->is_off_loopback)
        buffer_append_format(out, "%s != \"lo\" ", rule->chain == CHAIN_OUTPUT ? "oif" : "iif");
    if (rule->destination)
        buffer_append_format(out, "%s daddr %s ", address_is_v4(&rule->destination->base) ? "ip" : "ip6",
                             range_format(rule->destination).text);
    if (rule->port)
        buffer_append_format(out, "%s dport %u ", protocol, rule->port);
    else if (rule->protocol)
        buffer_append_format(out, "meta l4proto %s ", protocol);
    if (rule->counter)
        buffer_append_format(out, "counter %s comment \"%s\"\n", actions[rule->action], rule->counter);
    else
        buffer_append_format(out, "%s\n", actions[rule->action]);
}

void ruleset_format(const port_vector *host_ports, struct buffer *out) {
    AUTO_ARENA struct arena arena = {0};
    filter_rule_vector rules = ruleset_build(&arena, host_ports);
    buffer_append(out, SLICE("table inet " TABLE_NAME " {\n"));
    for (enum chain_id id = 0; id < CHAIN_COUNT; id++) {
        const struct chain *chain = &chains[id];
        buffer_append_format(out, "%s\tchain %s {\n", id ? "\n" : "", chain->name);
        if (chain->hook_name)
            buffer_append_format(out, "\t\ttype filter hook %s priority %s; policy drop;\n", chain->hook_name,
                                 chain->priority_name);
        vector_each (rule, &rules)
            if (rule->chain == id)
                format_rule(rule, out);
        buffer_append(out, SLICE("\t}\n"));
    }
    buffer_append(out, SLICE("}\n"));
}
