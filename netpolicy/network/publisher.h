/* --publish: a process that carries connections from the host's localhost to the sandbox's. It sits in the
 * sandbox's network but not among its processes, since its sockets belong to the host's network. */
#pragma once

#include "base/address.h"
#include "base/error.h"

#include <sys/types.h>

struct publisher {
    VECTOR(int) sockets; /* two slots for its other descriptors, and then the listeners on the host */
    string_vector arguments;
    port_vector ports;      /* inside */
    port_vector host_ports; /* for each of those */
    pid_t pid;              /* 0 if none runs */
    int lifeline;
};

/* Reads PORT or HOST_PORT:PORT from each of `mappings`, and listens on the host; HOST_PORT 0 takes a free
 * one. `guest` is NULL for the native runtime. Otherwise it is the guest's address with the first of the
 * consecutive ports on which it takes the connections. */
bool publisher_listen(struct publisher *publisher, struct arena *arena, const string_vector *mappings,
                      const port_vector *host_ports, const struct endpoint *guest, struct error *error);
/* `socket_inside` is any socket of the sandbox's network. */
bool publisher_start(struct publisher *publisher, struct arena *arena, int socket_inside,
                     struct error *error);
void publisher_stop(struct publisher *publisher);
/* The publisher's main function. `ports` has the ADDRESS:PORT to which each listener leads. */
_Noreturn void publisher_run(char **ports, size_t count);
