/* A session on its way from a proxy to its successor. */
#pragma once

#include "proxy/keeper/session.h"

/* Sends the session to the successor and calls session_let_go(), which may free it. */
void moved_session_send(struct session *session, struct channel *successor);
/* Makes a session from a CONTROL_SESSION. Each grant has a NUL behind it. `unsent` has the messages that the
 * predecessor still owed to the session's peer. */
void moved_session_receive(struct keeper *keeper, struct control_message *message, struct slice grants,
                           const struct backlog *unsent);
