/* A shared proxy's listening sockets: `listen`, `metrics` and `control`. */
#pragma once

#include "proxy/keeper/keeper.h"

/* Takes the sockets over from the running proxy, if there is one, and makes those that are missing. */
bool listen_sockets_open(struct keeper *keeper, struct error *error);
/* Starts to accept sessions on the control socket. */
void listen_sockets_take_commands(struct keeper *keeper);

/* Closes the sockets of `listen` and `metrics`. */
void listen_sockets_close_addresses(struct keeper *keeper);
/* Closes all of the sockets, and deletes the control socket's file unless another proxy shares it. */
void listen_sockets_close(struct keeper *keeper);

bool listen_endpoints_equal(const struct endpoint *a, const struct endpoint *b);
