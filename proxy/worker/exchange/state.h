/* Private to an exchange's files: exchange.c (its start and end), phases.c, admit.c (the policy's say),
 * route.c (getting to an origin), upload.c (the request's body) and relay.c (moving the bytes). */
#pragma once

#include "proxy/worker/audit/audit.h"
#include "proxy/worker/exchange/approval.h"
#include "proxy/worker/exchange/exchange.h"
#include "proxy/worker/exchange/quota.h"
#include "proxy/worker/exchange/rate.h"
#include "proxy/worker/exchange/reply.h"
#include "proxy/worker/inspect/inspection.h"

enum {
    RETRY_LIMIT = 4
};

/* In order. An exchange skips those that have nothing to wait for, and phases.c has what ends each wait. A
 * retry goes back to PHASE_CREDENTIALS. After a reload, a request that is still unsent is checked again. */
enum phase {
    PHASE_JUDGING,     /* the policy's verdict on the head, which never waits */
    PHASE_GATHERING,   /* for as much of the body as must be read or signed */
    PHASE_DISCARDING,  /* refused, and waiting for the body's end, after which the client will listen */
    PHASE_ASKING,      /* for a person's answer */
    PHASE_BUDGET,      /* for the keeper to reserve what a call to a model could cost */
    PHASE_RATE,        /* for the keeper to count the request */
    PHASE_CREDENTIALS, /* for the keeper to send fresh ones */
    PHASE_POOL,        /* for another exchange's new connection, which this one may share */
    PHASE_RESOLVING,
    PHASE_AUDITING, /* for the decision to reach the log's file */
    PHASE_CONNECTING,
    PHASE_RELAYING, /* the head has gone to the origin, and both bodies flow */
};

enum exchange_kind {
    EXCHANGE_REQUEST,
    EXCHANGE_TUNNEL,    /* bytes that are never read as HTTP */
    EXCHANGE_WEBSOCKET, /* a request that has become a tunnel */
};

/* How far the line that allows the request has come. It is written once, however often the request is tried.
 */
enum audit_state {
    AUDIT_UNDECIDED,
    AUDIT_QUEUED,
    AUDIT_WRITTEN,
};

/* The start of the request's body: gathered to be read or signed, or kept in case the origin turns out not to
 * have taken the request. */
struct upload {
    struct buffer start;
    size_t forwarded;  /* of `start` */
    bool is_lost;      /* the request cannot be sent again */
    bool was_gathered; /* so we have answered its Expect */
    bool has_ended;    /* the client has sent all */
};

/* One direction of the relay. */
struct flow {
    bool is_done;
    bool is_stalled;
};

struct exchange {
    enum phase phase;
    enum exchange_kind kind;
    struct task task; /* scheduled by whatever the phase waits for */
    struct deadline deadline;

    struct stream *client;
    struct stream *origin;
    struct tenant *tenant;
    struct list link; /* in the tenant's list */
    struct share share;
    struct message request;
    struct url url;
    struct upload upload;

    /* For the audit log. */
    struct attempt attempt;
    struct outcome outcome;
    uint64_t started;
    enum audit_state audit_state;
    uint64_t audit_ticket;

    /* For admit.c. */
    struct inspection *inspection; /* until the request is admitted */
    struct approval approval;
    struct ticket ticket;
    struct rate_claim rate;
    struct spending *spending; /* NULL unless it calls a model; see spending.h */

    /* For route.c. */
    uint64_t secrets_moment; /* what the keeper says after this is fresh enough */
    struct connection_need need;
    struct dial *dial;
    unsigned retries;

    /* For relay.c. */
    struct reply reply;
    struct flow up;
    struct flow down;
    uint64_t credential_version;
    uint64_t masks_version;
    size_t first_mask_count;
    uint64_t half_closed_limit; /* on silence; not 0 once the client has stopped sending for good */

    struct field request_storage[];
};

static inline bool exchange_is_gathering(const struct exchange *exchange) {
    return exchange->phase == PHASE_GATHERING || exchange->phase == PHASE_DISCARDING;
}

/* Enters the phase and starts its time limit. The phase's next step runs when `task` does. */
void phase_await(struct exchange *exchange, enum phase phase);
void phase_resume(struct exchange *exchange);
void phase_time_out(struct exchange *exchange);

void exchange_attach(struct exchange *exchange, struct stream **slot, struct stream *stream);
void exchange_leave_origin(struct exchange *exchange); /* and whatever it waits for */
void exchange_record_allowed(struct exchange *exchange);

/* These free the exchange. A failure becomes a JSON reply or, if it is too late for one, a cut. */
void exchange_finish(struct exchange *exchange);
void exchange_fail(struct exchange *exchange, enum reason reason, const char *detail);
void exchange_refuse(struct exchange *exchange, enum reason reason, const char *detail);
void exchange_refuse_for_now(struct exchange *exchange, enum reason reason, uint64_t wait_ms);
void exchange_free(struct exchange *exchange);

void admit_request(struct exchange *exchange);
void admit_tunnel(struct exchange *exchange);
void admit_body(struct exchange *exchange); /* after more of it was gathered */
/* False if the exchange now waits for more of its body, or has been refused for being over `limit`. */
bool admit_whole_body(struct exchange *exchange, const char *limit);
void admit_if_approved(struct exchange *exchange);
void admit_within_rate(struct exchange *exchange);

void route_start(struct exchange *exchange);
void route_get_credentials(struct exchange *exchange);
void route_find_connection(struct exchange *exchange);
void route_after_resolving(struct exchange *exchange);
void route_after_auditing(struct exchange *exchange);
void route_after_connecting(struct exchange *exchange);
void route_retry(struct exchange *exchange); /* sends the request again on another connection */
const struct credential *route_parent_credential(void);

/* Asks the client for more, for admit_body(). The phase is PHASE_GATHERING or PHASE_DISCARDING. */
void upload_gather(struct exchange *exchange, enum phase phase);
void upload_take(struct exchange *exchange, struct slice data);
void upload_end(struct exchange *exchange, const struct fields *trailers);
/* Sends what is held, as far as the origin has room. May end the exchange. */
void upload_forward(struct exchange *exchange);
bool upload_has_backlog(const struct exchange *exchange);
void upload_forget(struct exchange *exchange); /* it will not be sent again */

extern const struct stream_events relay_events;
/* Sends the head to `origin`, and lets the bodies flow. */
void relay_start(struct exchange *exchange);
void relay_resume(struct exchange *exchange);
void relay_note_progress(struct exchange *exchange);
void relay_time_out(struct exchange *exchange);
void relay_finish_if_done(struct exchange *exchange);
