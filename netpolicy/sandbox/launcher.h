/* Runs one command in a new sandbox, from the outside. */
#pragma once

#include "netpolicy/sandbox/plan.h"

struct launch {
    struct arena *arena;
    struct programs programs;
    int proxy;           /* a connection to its keeper; the launcher takes it */
    const char *control; /* the shared proxy's socket, or NULL for a private one */
    const char *network; /* an applied network to join, or NULL for a new one */
    struct sandbox_settings flags;
    string_vector published;
    port_vector host_ports; /* the proxy must have a rule for each */
    char **command;
};

struct ending {
    int status;
    bool is_interrupted; /* a SIGINT to us ended the command */
};

/* False if set-up failed, in which case the command has not run. */
bool launcher_run(const struct launch *launch, struct ending *ending, struct error *error);
