/* Private to exchange.c, which takes a request as far as an origin, and relay.c, which moves the bytes. */
#pragma once

#include "proxy/audit/audit.h"
#include "proxy/exchange/exchange.h"
#include "proxy/exchange/replay.h"
#include "proxy/exchange/reply.h"

enum {
    RETRY_LIMIT = 4
};

struct exchange {
    struct stream *client;
    struct stream *origin;
    struct tenant *tenant;
    struct list link; /* in the tenant's list */

    void (*next_step)(struct exchange *exchange); /* runs when `task` does */
    struct task task;
    struct deadline deadline;
    enum reason if_late;
    uint64_t half_closed_limit; /* on silence; not 0 once the client has stopped sending for good */

    struct message request;
    struct url url;
    struct attempt attempt;
    struct outcome outcome;
    uint64_t started;
    struct dial *dial;
    struct wish wish;
    struct share share;
    struct replay replay;
    unsigned retries;
    struct reply reply;
    uint64_t masks_version;

    bool is_audited;
    bool is_recorded; /* its line is in the log's file */
    bool is_tunnel;   /* from the start, or since a WebSocket's handshake */
    bool is_by_base_url;
    bool is_origin_reused;

    bool is_sent; /* its head has gone to `origin` */
    struct flow {
        bool is_done;
        bool is_stalled;
    } up, down;

    struct field request_storage[];
};

/* Sends the head to `origin`, and lets the bodies flow. */
void relay_start(struct exchange *exchange);
/* Sends the request again on another connection. */
void exchange_retry(struct exchange *exchange);
/* Both free the exchange. A failure becomes a JSON reply or, if it is too late for one, a cut. */
void exchange_finish(struct exchange *exchange);
void exchange_fail(struct exchange *exchange, enum reason reason, const char *detail);
