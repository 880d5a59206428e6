/* The sockets that a shared proxy listens on. Both return -1 on error. */
#pragma once

#include "base/address.h"
#include "base/error.h"

int sockets_listen(const struct endpoint *endpoint, struct error *error);
/* Of mode 0600. It replaces one that a dead proxy left. */
int sockets_listen_for_control(const char *path, struct error *error);
