/* A container's peers: those on its own networks, which only the engine's resolver knows by name. Its holder
 * gives us sockets in its network to ask and to connect with (netpolicy/oci/peers.h). */
#pragma once

#include "proxy/worker/upstream/resolver.h"

enum {
    PEER_SEARCH_SOCKETS = 2 /* beside the one that a lookup or a connector has */
};

/* Takes the peer channel. Whoever runs the holder decides where its sockets lead. So unless that is someone
 * trusted, a host that has a secret in any rule is never a peer. */
struct peer_source *peer_source_new(int channel, bool is_trusted);
void peer_source_free(struct peer_source *source); /* which may be NULL */

/* Whether it is worth asking for this host. `source` may be NULL. */
bool peer_is_possible(const struct peer_source *source, const struct host *host);
/* What to say of a host that nobody knows by name, or NULL if it could be no peer. */
const char *peer_explain_absence(const struct peer_source *source, const struct host *host);

/* Fills in the lookup with the peer's addresses, if there is one, and then schedules `done`. All four must
 * outlive the search. */
struct peer_search *peer_search_start(const struct peer_source *source, struct lookup *lookup,
                                      const struct host *host, struct task *done);
/* Why it is not known whether the host is a peer, or NULL. The text is static. */
const char *peer_search_problem(const struct peer_search *search);
/* The socket with which to connect to those addresses. The search keeps it. */
int peer_search_socket(const struct peer_search *search);
void peer_search_free(struct peer_search *search); /* which may be NULL */
