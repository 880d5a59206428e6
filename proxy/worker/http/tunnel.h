/* A stream whose two bodies are all the bytes of a connection: for tcp://, passthrough and WebSockets.
 * The end of a body is a half-close, and a cut is a reset. */
#pragma once

#include "proxy/worker/http/stream.h"
#include "proxy/worker/io/connection.h"

#define TUNNEL_PHRASE "Connection established"

/* Tells the client, in its own protocol, of the reply that opens the tunnel or refuses it. */
typedef void tunnel_answer(struct connection *connection, const struct message *reply);

/* A client's connection stays its owner's, who passes on its events and is asked to close it. */
struct tunnel_client {
    tunnel_answer *answer; /* may be NULL */
    void (*close)(void *owner, enum closing how);
    void *owner;
};

/* Nothing reaches the client before a reply opens its tunnel. */
struct stream *tunnel_from_client(struct connection *connection, struct tunnel_client client);
/* The owner calls these with that stream. */
void tunnel_on_ready(void *stream);
void tunnel_abort(void *stream);

struct stream *tunnel_to_origin(struct connection *connection); /* takes the connection */
