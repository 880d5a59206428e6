/* The sandbox's first process: it builds the sandbox from within, then becomes its init.
 *
 *   launcher                          first process
 *   maps the user, CONTROL_DONE  -->
 *                                <--  CONTROL_DONE [tcp, udp, nftables], if the network is its own
 *   CONTROL_TRUST                -->
 *                                <--  CONTROL_DONE [the writable layer], if it has an image
 *                                <--  CONTROL_DONE [the terminal's master], if it has a terminal
 *                                <--  CONTROL_DONE, as init
 *   CONTROL_DONE                 -->  starts the command
 *
 * On the way it sends each gate the FUSE device that it has mounted, and sends the watcher the mount
 * namespace. It answers any failure with CONTROL_FAILED, and never starts the command after one. */
#pragma once

#include "netpolicy/sandbox/plan.h"

_Noreturn void inside_build(struct plan *plan, int launcher);
