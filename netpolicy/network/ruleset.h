/* The firewall of a sandbox's network, as data: one description for the kernel and for --dry-run. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"
#include "conf/model/inbound.h"

#define TABLE_NAME "credproxy"
#define COUNTER_METADATA "metadata"
#define COUNTER_OTHER "default deny"

enum chain_id {
    CHAIN_REFUSE,
    CHAIN_OUTPUT,
    CHAIN_CAPTURE,
    CHAIN_TRANSLATE,
    CHAIN_INPUT,
    CHAIN_FORWARD,
    CHAIN_COUNT,
};

struct chain {
    const char *name;
    const char *hook_name; /* NULL for one that is only jumped to */
    unsigned hook;
    int priority;
    const char *priority_name;
    const char *type;
};

enum action {
    ACTION_ACCEPT,
    ACTION_DROP,
    ACTION_REFUSE, /* jump to CHAIN_REFUSE */
    ACTION_RESET,
    ACTION_REJECT,
    ACTION_CAPTURE,       /* tproxy to the proxy's listener */
    ACTION_TRANSLATE,     /* DNAT to the proxy's listener */
    ACTION_NOTE_PEER,     /* as the next, for a connection to a peer */
    ACTION_NOTE_OUTSIDER, /* if the packet begins a connection, marks that as from outside; no verdict */
};

/* A condition on the rule set's interface. */
enum passage {
    PASSAGE_ANY,
    PASSAGE_OFF_LOOPBACK,
    PASSAGE_NOT_FROM,
    PASSAGE_FROM,
    PASSAGE_TO,
    PASSAGE_ACROSS, /* between two ports of the bridge */
};

struct filter_rule {
    enum chain_id chain;
    enum action action;
    enum passage passage;
    bool is_reply; /* it goes to the side that made the connection */
    /* The source address is not routed by the interface that the packet came from. */
    bool has_false_source;
    bool is_related;    /* an ICMP error about a connection that exists */
    bool is_outsiders;  /* its connection has the mark of ACTION_NOTE_OUTSIDER */
    bool is_peers;      /* the same for ACTION_NOTE_PEER */
    bool has_peer_mark; /* its socket has PEER_MARK */
    bool is_to_own_address;
    uint8_t icmp_type;               /* or 0 */
    const struct range *source;      /* or NULL */
    const struct range *destination; /* or NULL */
    uint8_t protocol;                /* or 0 */
    uint16_t port;                   /* or 0 */
    const char *counter;             /* or NULL; kept as the rule's comment */
};

struct ruleset {
    const char *table;
    uint16_t family;
    const char *interface;    /* NULL for a namespace of our own, whose chains drop by default */
    struct endpoint listener; /* for an interface */
    unsigned chains;          /* a bit for each */
    VECTOR(struct filter_rule) rules;
    bool is_held; /* the socket that installs it owns it: while that is open, nothing else can change it */
};

extern const struct chain chains[CHAIN_COUNT];

/* `host_ports` are those of localhost that lead to the proxy. */
struct ruleset ruleset_for_namespace(struct arena *arena, const port_vector *host_ports);

/* What a container's rules let through, beside what those of any sandbox do. */
struct container_openings {
    port_vector host_ports;
    inbound_vector inbound;
    VECTOR(struct range) node_addresses; /* a pod's probes come from one, to any port */
    /* Rootless Podman passes its published ports on from inside the namespace, to the container's own
     * address. */
    bool has_forwarder_inside;
    bool has_peers; /* the proxy may reach them, by sockets with PEER_MARK */
};

struct ruleset ruleset_for_container(struct arena *arena, const struct container_openings *openings);
struct ruleset ruleset_for_interface(struct arena *arena, const char *interface,
                                     const struct endpoint *listener);
struct ruleset ruleset_for_bridge(struct arena *arena, const char *interface);
/* The same rules, for a second table. */
struct ruleset ruleset_held(struct arena *arena, struct ruleset set);
/* As `nft list ruleset` shows it. */
void ruleset_format(const struct ruleset *set, struct buffer *out);
