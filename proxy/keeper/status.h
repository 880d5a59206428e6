/* The proxy's state as JSON, for `credproxy status`. It holds no secret's value. */
#pragma once

#include "base/json_writer.h"
#include "proxy/keeper/session.h"

/* Asks the worker for its counts. The caller then syncs, and calls status_send() when that is complete. */
void status_begin(struct session *session);
void status_on_counts(struct keeper *keeper, const struct control_message *message);
void status_send(struct session *session);
/* Frees the counts that the session has collected, if any. */
void status_discard(struct session *session);

/* Writes a string, or null if the text is NULL or empty. */
void status_write_text(struct json_writer *json, const char *text);
