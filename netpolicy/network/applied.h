/* Networks that outlive any one command. Each is a namespace where `ip netns` finds it or the rules on an
 * interface, a holder process, and a record, /run/netpolicy/NAME, which holds the path of its proxy's control
 * socket and, for an interface, a NUL and the fingerprint of the rules that the holder holds. */
#pragma once

#include "base/error.h"
#include "conf/model/policy.h"
#include "netpolicy/network/nftables.h"

#include <sys/types.h>

#define NAMESPACE_FOLDER "/run/netns"

/* Takes the lock that is held while networks change. It returns the descriptor, or -1 on error. */
int applied_lock(struct error *error);
network_vector applied_list(struct arena *arena);
/* The path of the control socket of the network's proxy, or NULL if the network is not applied. */
const char *applied_control(struct arena *arena, const char *name);
pid_t applied_holder(const char *name); /* 0 if none runs */

/* Makes the network, or mends whatever it lacks. */
bool applied_ensure(const struct network *network, const struct policy *policy, struct error *error);
bool applied_remove(const struct network *network, struct error *error);

/* Moves this process into the network. */
bool applied_enter(const char *name, struct error *error);
struct ruleset applied_ruleset(struct arena *arena, const struct network *network,
                               const port_vector *host_ports);
bool applied_read_rules(const struct network *network, const struct ruleset *set,
                        struct nftables_state *state, struct error *error);

const port_vector *applied_host_ports(const struct network *network, const struct policy *policy);
