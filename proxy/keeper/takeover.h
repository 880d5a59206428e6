/* The new proxy's side of replacing a running shared proxy. handover.h is the old proxy's side.
 *
 * 1. The new proxy sends CONTROL_SUCCEED.
 * 2. The old proxy sends a CONTROL_LISTEN_SOCKET for each listening socket and for the counts of open
 *    requests, and then CONTROL_DONE. Both accept connections. If the new one fails here, the old one
 *    serves on.
 * 3. Once its worker serves, the new proxy sends CONTROL_RETIRE.
 * 4. The old proxy sends a CONTROL_MASKED for each value that must stay masked. For each session it sends
 *    CONTROL_GRANTs, CONTROL_UNSENTs and a CONTROL_SESSION. It ends with CONTROL_DONE.
 * 5. The new proxy sends CONTROL_RELOAD.
 *
 * Launchers notice nothing, since their connections move. While the old proxy has requests open, it passes on
 * their refusals, and the new one tells it of each reload, change of tokens and end of a sandbox. */
#pragma once

#include "base/control.h"
#include "proxy/keeper/keeper.h"

/* Takes the connection to the running proxy, and adds what that proxy sends to `inherited`. The caller closes
 * those descriptors, even after an error. */
bool takeover_begin(struct keeper *keeper, int connection, struct arena *arena, descriptor_vector *inherited,
                    struct error *error);
/* Asks the predecessor to retire; call it once our worker serves. Returns true if there is nothing more to
 * wait for. */
bool takeover_advance(struct keeper *keeper);
bool takeover_is_under_way(const struct keeper *keeper);
/* Sends a message to the predecessor. It is dropped if there is none, or it has not been asked to retire
 * yet. */
void takeover_tell(struct keeper *keeper, const struct control_message *message);
void takeover_end(struct keeper *keeper);
