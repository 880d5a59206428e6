/* What the gate, the watcher and the sweeper have in common. Each is exec'd with an empty environment,
 * answers the launcher once it is confined, is sent a descriptor of the sandbox's first process, and ends
 * with its notices and a CONTROL_DONE that says "done" or "failed". If one ends in any other way, the
 * launcher ends the sandbox. */
#pragma once

#include "base/control.h"
#include "netpolicy/records/facts.h"
#include "netpolicy/records/notices.h"

/* What each inherits. */
enum {
    GUARD_LAUNCHER = CONTROL_INHERITED_DESCRIPTOR,
    GUARD_RECORD,
    GUARD_PEER, /* a gate's sweeper; the watcher's sweepers, in the order of their mounts; a sweeper's gate */
    GUARD_WATCHER, /* a sweeper's */
};

/* `mount` is the number in its facts. A late sweeper finishes the work of one that died. */
_Noreturn void sweeper_run(unsigned mount, bool is_late);
_Noreturn void watcher_run(void);

bool guard_begin(const char *name, struct arena *arena, fact_vector *facts, struct error *error);
/* Takes the rights of the mount's owner, if root started it, and gives up all others. */
bool guard_become_owner(const fact_vector *facts, unsigned mount, struct error *error);
/* The mount's folder, if it is still the one that was surveyed; else -1. */
int guard_open_mount(const struct fact *mount, struct error *error);
/* Waits for as long as it takes. False if the peer has hung up. */
bool guard_hear(int socket, struct buffer *storage, struct control_message *message);
/* Whether the answer is CONTROL_DONE. It is not if the peer has died, which the launcher tells the user. */
bool guard_ask(int socket, const struct control_message *request);
/* The descriptor that comes with the launcher's next message; -1 if it has hung up. */
int guard_hear_descriptor(void);
_Noreturn void guard_give_up(const struct error *error);
/* If the launcher is gone, the notices go to standard error. */
_Noreturn void guard_end(const struct notices *notices, bool has_succeeded);
