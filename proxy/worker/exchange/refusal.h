/* Telling the client, the audit log and the launcher that something was refused. */
#pragma once

#include "proxy/worker/audit/audit.h"
#include "proxy/worker/http/stream.h"
#include "proxy/worker/tenant/tenant.h"

/* Logs the refusal, and tells a sandbox's launcher what would allow it. */
void refusal_record(struct tenant *tenant, struct attempt *attempt, enum reason reason, const char *detail);
/* Sends a whole JSON reply. `detail` may be NULL. A `wait_ms` becomes Retry-After. */
void refusal_send(struct stream *client, const char *id, enum reason reason, const char *detail,
                  uint64_t wait_ms);

/* Appends a refusal as the model vendors' SDKs expect one, in a reply's body or as an event on a WebSocket.
 */
void refusal_append_for_model(struct buffer *out, bool is_event, const char *id, enum reason reason,
                              const char *detail);

/* For a protocol that has refusals of its own, inside a 200. */
void refusal_send_answer(struct stream *client, const char *type, struct slice body);
