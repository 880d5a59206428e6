/* The sandbox's first process: it builds the sandbox from within, then becomes its init.
 *
 *   launcher                          first process
 *   maps the user, CONTROL_DONE  -->
 *                                <--  CONTROL_DONE [tcp, udp, nftables], if the network is its own
 *   CONTROL_TRUST                -->
 *                                <--  CONTROL_DONE [terminal], as init
 *   CONTROL_DONE                 -->  starts the command
 *
 * On the way it sends each gate its mounted device, and the watcher what that needs to enter.
 * It answers any failure with CONTROL_FAILED, and never starts the command after one. */
#pragma once

#include "netpolicy/sandbox/plan.h"

#include <signal.h>

_Noreturn void inside_build(struct plan *plan, int launcher);
