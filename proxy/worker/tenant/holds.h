/* In a sandbox that is entered, the answer to a refused client waits until the launcher has recorded the
 * refusal. So the launcher can see whose socket it is, and the command cannot end before it is told. The
 * waits are few and short, whatever the launcher does. */
#pragma once

#include "base/datagram.h"
#include "proxy/worker/io/connection.h"
#include "proxy/worker/tenant/tenant.h"

/* Both append "PROTOCOL PORT TICKET" to `client`, without the ticket if the tenant has too many holds. */
void holds_add_connection(struct tenant *tenant, struct connection *connection, struct buffer *client);
void holds_add_query(struct tenant *tenant, const struct datagram *query, struct buffer *client);
/* Call this once a query has become its answer. Returns true if it is held, and so will be sent later. */
bool holds_take_answer(struct tenant *tenant, int socket, const struct datagram *answer);

void holds_release(struct slice sandbox, struct slice ticket);
void holds_release_all(struct tenant *tenant); /* before its DNS socket is closed */
