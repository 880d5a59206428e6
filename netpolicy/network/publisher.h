/* --publish: a process that carries connections from the host's localhost to the sandbox's. It sits in the
 * sandbox's network but not among its processes, since its sockets belong to the host's network. */
#pragma once

#include "base/address.h"
#include "base/error.h"

#include <sys/types.h>

struct publisher {
    VECTOR(int) sockets; /* listeners on the host, after two places for what else it inherits */
    string_vector arguments;
    port_vector ports; /* inside */
    pid_t pid;         /* 0 if none runs */
    int lifeline;
};

/* Reads PORT or HOST_PORT:PORT for each mapping, and listens on the host. `guest` is NULL for the native
 * runtime. A guest takes the published ports at that address, on consecutive ports from that one. */
bool publisher_listen(struct publisher *publisher, struct arena *arena, const string_vector *mappings,
                      const port_vector *host_ports, const struct endpoint *guest, struct error *error);
/* `socket_inside` is any socket of the sandbox's network. */
bool publisher_start(struct publisher *publisher, struct arena *arena, int socket_inside,
                     struct error *error);
void publisher_stop(struct publisher *publisher);
/* Its own main function: for each listener, where it leads. */
_Noreturn void publisher_run(char **ports, size_t count);
