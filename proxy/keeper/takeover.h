/* A shared proxy's side of replacing the one that is running; handover.h is the other's.
 *
 *   new: CONTROL_SUCCEED      old: a CONTROL_LISTEN_SOCKET for each listening socket and the counts;
 * CONTROL_DONE Both accept connections. If the new one fails now, the old one goes on as before. new:
 * CONTROL_RETIRE       old: a CONTROL_MASKED for each value that must stay masked; for each session its
 * CONTROL_GRANTs, its CONTROL_UNSENTs and a CONTROL_SESSION; CONTROL_DONE new: CONTROL_RELOAD
 *
 * Launchers notice nothing, since their connections move. While the old one has requests open, it passes on
 * their refusals, and the new one tells it of each reload, change of tokens and end of a sandbox. */
#pragma once

#include "base/control.h"
#include "proxy/keeper/keeper.h"

/* Takes the connection. The caller closes the sockets in `entrances`, even after an error. */
bool takeover_begin(struct keeper *keeper, int connection, struct arena *arena, descriptor_vector *entrances,
                    struct error *error);
/* Once our worker serves. True if there is nothing more to wait for. */
bool takeover_advance(struct keeper *keeper);
bool takeover_is_under_way(const struct keeper *keeper);
/* Dropped unless there is a predecessor that has retired. */
void takeover_tell(struct keeper *keeper, const struct control_message *message);
void takeover_end(struct keeper *keeper);
