/* The sockets on which this loop takes clients: `listen` addresses, and each sandbox's pair. */
#pragma once

#include "proxy/ways/tenant.h"

/* Takes the sockets. `dns_socket` is -1 for a `listen` address. */
void listeners_add(struct slice name, enum access access, int socket, int dns_socket);
void listeners_remove_sandbox(struct slice name);
void listeners_remove_all(void);
