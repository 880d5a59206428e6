/* A new connection to an origin, in two steps, so that the audit line can go between them.
 * The name is resolved once, each address is judged, and only those addresses are dialled. */
#pragma once

#include "proxy/io/loop.h"
#include "proxy/upstream/pool.h"

struct dial_failure {
    enum reason reason; /* REASON_NONE while all is well */
    const char *detail; /* lives as long as the dial; may be NULL */
};

/* Resolves and judges, then schedules `done`. */
struct dial *dial_new(const struct origin *origin, const struct rule *rule, struct task *done);
/* Connects, with TLS if the scheme has it, then schedules `done` again. */
void dial_connect(struct dial *dial);
struct dial_failure dial_failure(const struct dial *dial);
/* After a successful dial_connect(): the connection, which will return to `pool`. */
struct stream *dial_take_stream(struct dial *dial, struct pool *pool);
void dial_free(struct dial *dial);
