/* The holder's side of the peer channel. The proxy is outside a container's networks, and under a rootless
 * engine it has no way into them. So for each connection to a peer it gets two sockets that the holder has
 * made inside, one to ask the engine's resolver and one to connect with. The container can use neither. */
#pragma once

#include "base/error.h"

struct peer_channel {
    int ours;
    int proxys;
    int resolv_conf; /* the engine's, which it rewrites when the container's networks change */
};

/* With no path, or none that can be read, the container has no peers and all three are -1. */
bool peer_channel_open(struct peer_channel *channel, const char *resolv_conf, struct error *error);
/* Answers one request, if one waits. */
void peer_channel_serve(const struct peer_channel *channel);
