/* Telling the client, the audit log and the launcher that something was refused. */
#pragma once

#include "proxy/audit/audit.h"
#include "proxy/http/stream.h"
#include "proxy/ways/tenant.h"

/* Logs the refusal, and tells a sandbox's launcher what would allow it. */
void refusal_record(const struct tenant *tenant, struct attempt *attempt, enum reason reason,
                    const char *detail);
/* Sends a whole JSON reply. `detail` may be NULL. */
void refusal_send(struct stream *client, const char *id, enum reason reason, const char *detail);
