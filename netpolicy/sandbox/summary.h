/* What a sandbox was refused, for its caller to read when it ends. */
#pragma once

#include "base/control.h"
#include "base/table.h"
#include "netpolicy/network/nftables.h"

struct refusal {
    const char *what;
    const char *why;
    const char *rule;   /* the rule that would allow it, or "" */
    const char *preset; /* a preset that has its host, or NULL */
};

/* The host, if the refusal is of an agent's known telemetry, and else NULL. */
const char *refusal_telemetry_host(const struct refusal *refusal);

/* A zeroed summary is empty. */
struct summary {
    struct arena arena;
    struct table seen;
    VECTOR(struct refusal) items;
    bool has_more;
};

void summary_add(struct summary *summary, const struct control_message *refusal);
void summary_add_all(struct summary *summary, const struct summary *others);
/* How many of the items are not telemetry. */
size_t summary_count_notable(const struct summary *summary);
/* For passing a summary to another process. */
void summary_pack(const struct summary *summary, struct buffer *out);
void summary_unpack(struct summary *summary, struct slice packed);
void summary_add_packets(struct summary *summary, const struct nftables_state *firewall);
/* A private proxy takes flags; a shared one obeys only its policy. */
void summary_print(const struct summary *summary, bool can_take_flags);
/* Appends "; to allow it: ...", for a refusal that has a rule. */
void summary_append_remedy(const struct refusal *refusal, bool can_take_flags, struct buffer *out);
void summary_free(struct summary *summary);
