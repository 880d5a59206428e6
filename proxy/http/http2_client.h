/* HTTP/2 towards an origin. The connection stays in its pool, and carries many exchanges at once. */
#pragma once

#include "proxy/io/connection.h"
#include "proxy/upstream/pool.h"

/* Takes the connection, and returns its first stream. */
struct stream *http2_client_new(struct connection *connection, struct pool *pool, const struct route *route);
