/* A shared proxy's listening sockets: `listen`, `metrics` and `control`. */
#pragma once

#include "proxy/keeper/keeper.h"

/* Takes them from the proxy that is running, if there is one, and makes those that are missing. */
bool listen_sockets_open(struct keeper *keeper, struct error *error);
void listen_sockets_take_commands(struct keeper *keeper);

void listen_sockets_close_addresses(struct keeper *keeper);
/* All of them. The control socket's file goes too, unless another proxy shares it. */
void listen_sockets_close(struct keeper *keeper);

bool listen_sockets_are_same(const struct endpoint *a, const struct endpoint *b);
