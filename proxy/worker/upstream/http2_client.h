/* HTTP/2 towards an origin. The connection stays in its pool, and carries many exchanges at once. */
#pragma once

#include "proxy/worker/io/connection.h"
#include "proxy/worker/upstream/pool.h"

/* Takes the connection, and returns its first stream. */
struct stream *http2_client_new(struct connection *connection, struct pool *pool, const struct route *route);
