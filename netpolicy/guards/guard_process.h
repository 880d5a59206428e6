/* What the gate, the watcher and the sweeper have in common. Each is exec'd with an empty environment,
 * answers the launcher once it is confined, is sent a descriptor of the sandbox's first process, and ends
 * with its notices and a CONTROL_DONE that says "done" or "failed". If one ends in any other way, the
 * launcher ends the sandbox. */
#pragma once

#include "base/control.h"
#include "netpolicy/records/facts.h"
#include "netpolicy/records/notices.h"

/* The descriptors that a guard inherits. */
enum {
    GUARD_LAUNCHER = CONTROL_INHERITED_DESCRIPTOR,
    GUARD_RECORD,
    /* A socket between a gate and its sweeper; the watcher has one for each sweeper from here on, in the
     * order of the mounts. */
    GUARD_PEER,
    GUARD_WATCHER, /* a sweeper's socket to the watcher */
};

/* `mount` is the number by which the facts name the mount. A late sweeper finishes the work of one that died.
 */
_Noreturn void sweeper_run(unsigned mount, bool is_late);
_Noreturn void watcher_run(void);

bool guard_begin(const char *name, struct arena *arena, fact_vector *facts, struct error *error);
/* If root started this process, it becomes the mount's owner. In any case it gives up all capabilities. */
bool guard_become_owner(const fact_vector *facts, unsigned mount, struct error *error);
/* The mount's folder, if it is still the one that was surveyed; else -1. */
int guard_open_mount(const struct fact *mount, struct error *error);
/* Waits for a message with no time limit. It returns false if the peer has hung up. */
bool guard_hear(int socket, struct buffer *storage, struct control_message *message);
/* Sends a request, and returns whether the answer is CONTROL_DONE. A peer that has died gives false, and the
 * launcher reports its death. */
bool guard_ask(int socket, const struct control_message *request);
/* The descriptor that comes with the launcher's next message; -1 if it has hung up. */
int guard_hear_descriptor(void);
_Noreturn void guard_give_up(const struct error *error);
/* Sends the notices to the launcher, or to standard error if the launcher is gone, and exits. */
_Noreturn void guard_end(const struct notices *notices, bool has_succeeded);
