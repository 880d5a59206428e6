/* The sandbox's first process: it builds the sandbox from within, then becomes its init.
 *
 *   launcher                          first process
 *   maps the user, CONTROL_DONE  -->
 *                                <--  CONTROL_DONE [tcp, udp, nftables], if the network is its own
 *   CONTROL_TRUST                -->
 *                                <--  CONTROL_DONE, as init
 *   CONTROL_DONE                 -->  starts the command
 *
 * It answers any failure with CONTROL_FAILED, and never starts the command after one. */
#pragma once

#include "netpolicy/sandbox/plan.h"

#include <signal.h>

enum {
    EXIT_SETUP_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

_Noreturn void inside_build(struct plan *plan, int launcher);
/* After inside_build() has exec'd us. The launcher's socket and a file with the environment are inherited. */
_Noreturn void inside_init(char **command);

/* SIGCHLD, and what the launcher passes on to init, and init to the command. The launcher blocks them. */
sigset_t watched_signals(void);
int exit_status_of(int wait_status); /* as a shell reports it */
