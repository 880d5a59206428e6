/* HTTP/1 towards an origin. After a clean exchange the connection goes back to its pool. */
#pragma once

#include "proxy/worker/io/connection.h"
#include "proxy/worker/upstream/pool.h"

/* Takes the connection, and returns its first stream. It frees itself some time after it is last released. */
struct stream *http1_client_new(struct connection *connection, struct pool *pool, const struct route *route);
