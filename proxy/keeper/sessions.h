/* The keeper's list of sessions. A sandbox is attached for as long as its session lasts. */
#pragma once

#include "base/control.h"
#include "proxy/keeper/keeper.h"

/* Takes the socket, and hangs up with a reason if the caller may not connect. */
void sessions_add(void *keeper, int socket);
/* Adds the launcher of a private proxy. The keeper ends when that session does. */
void sessions_add_owner(struct keeper *keeper, int socket);
/* Hangs up on all but the owner, so that their launchers look for the next proxy. */
void sessions_let_go(struct keeper *keeper);
void sessions_close_all(struct keeper *keeper);

/* Tells a new worker of every attached sandbox. */
void sessions_announce_all(struct keeper *keeper);
/* Answers the sessions that wait for this sync or an earlier one. */
void sessions_on_synced(struct keeper *keeper, uint64_t serial);
/* Detaches a sandbox whose sockets the worker had no descriptors for, and tells its launcher. */
void sessions_on_lost(struct keeper *keeper, struct slice sandbox);
/* Passes a CONTROL_REFUSED or CONTROL_LEARNED on to the sessions that hear that sandbox's refusals. */
void sessions_pass_on(struct keeper *keeper, const struct control_message *note);
/* Lets the answer that waits under this ticket go out, here or in a predecessor. */
void sessions_on_recorded(struct keeper *keeper, struct slice sandbox, struct slice ticket);

/* Returns "SANDBOX PROFILE URL" for each grant of each attached sandbox. */
string_vector sessions_list_grants(struct keeper *keeper, struct arena *arena);
/* Ends the sessions whose sandboxes a new policy does not permit. Their launchers and holders then try to
 * attach again, under that policy. */
void sessions_end_unpermitted(struct keeper *keeper);
/* Sends a new policy's guarded paths to the launcher of every started sandbox. */
void sessions_send_guarded_paths(struct keeper *keeper);
