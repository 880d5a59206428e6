/* What a sandbox was refused, for its caller to read when it ends. */
#pragma once

#include "base/control.h"
#include "base/table.h"
#include "netpolicy/network/nftables.h"

/* A zeroed summary is empty. */
struct summary {
    bool can_take_flags; /* a private proxy; a shared one obeys only its policy */
    struct arena arena;
    struct table seen;
    string_vector lines;
    bool has_more;
};

void summary_add(void *summary, const struct control_message *refusal);
/* `firewall` may be NULL. */
void summary_print(const struct summary *summary, const struct nftables_state *firewall);
void summary_free(struct summary *summary);
