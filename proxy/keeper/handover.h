/* The old proxy's side of being replaced by a new one. takeover.h has the order of the messages. */
#pragma once

#include "proxy/keeper/session.h"

/* Answers a CONTROL_SUCCEED. After a success, the session must read no more from its connection. */
bool handover_begin(const struct session *successor, const struct control_message *request,
                    struct error *error);
/* True from the successor's request until it has all that it needs, or has failed. */
bool handover_is_under_way(const struct keeper *keeper);
/* Passes a refusal to the successor, since the sandbox's launcher is connected there after a handover. */
void handover_pass_on(struct keeper *keeper, const struct control_message *note);
void handover_end(struct keeper *keeper);
