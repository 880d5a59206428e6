/* Private to an exchange's files: what an exchange with a model API holds. spending.c has calls over HTTP,
 * and socket_calls.c those on a WebSocket. */
#pragma once

#include "proxy/worker/exchange/claims.h"
#include "proxy/worker/exchange/state.h"
#include "proxy/worker/meter/reading.h"

struct spending {
    struct model_endpoint endpoint;
    bool has_budget;
    bool is_rewritten;
    struct reading reading;
    struct claim claim;
    struct call_request *request; /* under a budget, once the body has been read */
    struct socket_calls *socket;  /* NULL unless the endpoint is one */
};

/* In spending.c. */

/* Judges the head, and may be called again. False if the exchange has been refused. */
bool spending_begin(struct exchange *exchange);
/* Goes on with admit_within_rate() once any budget has room. It may gather the body first, or refuse. */
void spending_admit(struct exchange *exchange);
void spending_note_half_close(struct exchange *exchange);
void spending_before_sending(struct exchange *exchange);
/* Whether an exchange that is relaying may go on under this rule, or would escape a budget that is new. */
bool spending_may_go_on(const struct exchange *exchange, const struct rule *rule);
/* Settles, and frees what it holds. It must come while the exchange still has its origin. */
void spending_end(struct exchange *exchange);
/* Reports a call that reserved nothing. */
void spending_report(struct exchange *exchange, const struct tally *tally);

/* In socket_calls.c. */

void socket_calls_start(struct exchange *exchange);
/* Takes the client's bytes, under a budget. */
void socket_calls_take(struct exchange *exchange, struct slice data);
void socket_calls_advance(struct exchange *exchange);   /* may end the exchange */
void socket_calls_ask_again(struct exchange *exchange); /* after a reload */
void socket_calls_end(struct exchange *exchange);

static inline bool spending_reads_frames(const struct exchange *exchange) {
    return exchange->kind == EXCHANGE_WEBSOCKET && exchange->spending && exchange->spending->has_budget;
}
