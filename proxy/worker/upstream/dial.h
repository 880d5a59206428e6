/* A new connection to an origin, in two steps, so that the audit line can go between them.
 * The name is resolved once, each address is judged, and only those addresses are dialled. */
#pragma once

#include "proxy/common/event/loop.h"
#include "proxy/worker/upstream/pool.h"

struct dial_failure {
    enum reason reason; /* REASON_NONE while all is well */
    const char *detail; /* lives as long as the dial; may be NULL */
};

/* Resolves and judges, then schedules the need's task. */
struct dial *dial_new(struct pool *pool, const struct connection_need *need);
/* Connects, through the parent and with TLS as needed, then schedules the task again. */
void dial_connect(struct dial *dial);
struct dial_failure dial_failure(const struct dial *dial);
/* After a successful dial_connect(): the connection's first stream. */
struct stream *dial_take_stream(struct dial *dial);
void dial_free(struct dial *dial);
