/* Private to an exchange's files: exchange.c (its life), admit.c (the policy's say), route.c (getting to an
 * origin), upload.c (the request's body) and relay.c (moving the bytes). */
#pragma once

#include "proxy/worker/audit/audit.h"
#include "proxy/worker/exchange/exchange.h"
#include "proxy/worker/exchange/quota.h"
#include "proxy/worker/exchange/rate.h"
#include "proxy/worker/exchange/reply.h"
#include "proxy/worker/inspect/inspection.h"

enum {
    RETRY_LIMIT = 4
};

/* The start of the request's body: gathered to be read or signed, or kept in case the origin turns out not to
 * have taken the request. */
struct upload {
    struct buffer start;
    size_t forwarded; /* of that */
    bool is_lost;     /* more has gone than it holds */
    bool is_gathering;
    bool is_discarding;
    bool was_gathered;
    bool has_ended; /* the client has sent all */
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

    struct inspection *inspection; /* until it has decided */
    struct ticket ticket;
    struct rate_claim rate;
    struct dial *dial;
    struct connection_need need;
    struct share share;
    struct upload upload;
    unsigned retries;

    uint64_t secrets_moment; /* what the keeper says after this is fresh enough */
    uint64_t credential_version;
    struct reply reply;
    uint64_t masks_version;
    size_t first_mask_count;

    uint64_t audit_ticket;
    bool is_counted; /* under `concurrent` */
    bool is_audited;
    bool is_recorded; /* its line is in the log's file */
    bool is_tunnel;   /* from the start, or since a WebSocket's handshake */
    bool is_by_base_url;
    bool is_origin_reused;
    bool shuns_gzip; /* its first reply may have been a stored file, or a range of a compressed one */
    bool is_sent;    /* its head has gone to `origin` */
    struct flow {
        bool is_done;
        bool is_stalled;
    } up, down;

    struct field request_storage[];
};

void exchange_await(struct exchange *exchange, void (*step)(struct exchange *), uint64_t limit,
                    enum reason if_late);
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
void admit_tunnel(struct exchange *exchange, struct verdict verdict);
void admit_body(struct exchange *exchange); /* after more of it was gathered */

void route_start(struct exchange *exchange);
void route_retry(struct exchange *exchange); /* sends the request again on another connection */
const struct credential *route_parent_credential(void);

/* Asks the client for more, for admit_body(). */
void upload_gather(struct exchange *exchange);
void upload_take(struct exchange *exchange, struct slice data);
void upload_end(struct exchange *exchange, const struct fields *trailers);
/* Sends what is held, as far as the origin has room. May end the exchange. */
void upload_forward(struct exchange *exchange);
bool upload_has_backlog(const struct exchange *exchange);
void upload_forget(struct exchange *exchange); /* it will not be sent again */

/* Sends the head to `origin`, and lets the bodies flow. */
void relay_start(struct exchange *exchange);
void relay_note_progress(struct exchange *exchange);
void relay_finish_if_done(struct exchange *exchange);
