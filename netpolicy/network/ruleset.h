/* The firewall of a sandbox's network, as data: one description for the kernel and for --dry-run. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"

#define TABLE_NAME "credproxy"
#define COUNTER_METADATA "metadata"
#define COUNTER_OTHER "default deny"

enum chain_id {
    CHAIN_REFUSE,
    CHAIN_OUTPUT,
    CHAIN_CAPTURE,
    CHAIN_FORWARD,
    CHAIN_COUNT,
};

struct chain {
    const char *name;
    const char *hook_name; /* NULL for one that is only jumped to; the others drop by default */
    unsigned hook;
    int priority;
    const char *priority_name;
};

enum action {
    ACTION_ACCEPT,
    ACTION_DROP,
    ACTION_REFUSE, /* jump to CHAIN_REFUSE */
    ACTION_RESET,
    ACTION_REJECT,
    ACTION_CAPTURE, /* tproxy to the proxy's listener */
};

struct filter_rule {
    enum chain_id chain;
    enum action action;
    bool is_off_loopback;
    const struct range *destination; /* or NULL */
    uint8_t protocol;                /* or 0 */
    uint16_t port;                   /* or 0 */
    const char *counter;             /* or NULL; kept as the rule's comment */
};

typedef VECTOR(struct filter_rule) filter_rule_vector;

extern const struct chain chains[CHAIN_COUNT];

/* `host_ports` are those of localhost that lead to the proxy. */
filter_rule_vector ruleset_build(struct arena *arena, const port_vector *host_ports);
/* As `nft list ruleset` shows it. */
void ruleset_format(const port_vector *host_ports, struct buffer *out);
