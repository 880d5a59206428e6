/* Makes a sandbox and runs its first command, from the outside. */
#pragma once

#include "netpolicy/mounts/exposure.h"
#include "netpolicy/sandbox/door.h"
#include "netpolicy/sandbox/log.h"
#include "netpolicy/sandbox/plan.h"

#include <signal.h>

/* For a sandbox that stays. */
struct stay {
    int starter;  /* gets CONTROL_DONE (id, description, the log's length so far) once the sandbox is ready */
    bool is_tied; /* it ends with the starter */
    struct log log;
};

struct launch {
    struct arena *arena;
    struct programs programs;
    int proxy;               /* a connection to the proxy's keeper; the launcher closes it */
    const char *policy_path; /* as -c gave it, or NULL */
    const char *control;     /* the shared proxy's socket, or NULL for a private one */
    const char *network;     /* an applied network to join, or NULL for a new one */
    const char *profile;     /* or NULL */
    struct sandbox_settings flags;
    string_vector published;
    port_vector host_ports; /* the proxy must have a rule for each */
    char **command;
    const char *name; /* or NULL */
    int registration;
    struct doors doors;
    struct stay *stay; /* or NULL */
    bool captures_output;
    bool resets_terminal; /* at the end, so that the sandbox cannot hide what we print next */
    /* Called before the command starts, with the proxy's description of its rules; may be NULL. */
    void (*say_reach)(const struct launch *launch, const struct plan *plan, struct slice rules);
    /* Called once all is built, before the command starts; may be NULL. `nftables` is -1 in a named network.
     */
    void (*inspect)(const struct launch *launch, const struct plan *plan, int nftables,
                    const struct ruleset *rules);
};

#define SIGNAL_TO_KILL SIGRTMIN /* makes a launcher end its sandbox, and still report */

/* The caller has put the sandbox's id in `result`. False if set-up failed, in which case the command has not
 * run. */
bool launcher_run(const struct launch *launch, struct result *result, struct error *error);
