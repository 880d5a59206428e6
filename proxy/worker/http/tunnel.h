/* A stream whose two bodies are all the bytes of a connection: for tcp://, passthrough and WebSockets.
 * The end of a body is a half-close, and a cut is a reset. */
#pragma once

#include "proxy/worker/http/stream.h"
#include "proxy/worker/ingress/ingress.h"

#define TUNNEL_PHRASE "Connection established"

/* Tells the client, in its own protocol, of the reply that opens the tunnel or refuses it. */
typedef void tunnel_answer(struct connection *connection, const struct message *reply);

/* Both take the connection. Nothing reaches a client before a reply opens its tunnel; `answer` may be NULL.
 */
struct stream *tunnel_from_client(struct ingress *ingress, tunnel_answer *answer);
struct stream *tunnel_to_origin(struct connection *connection);
