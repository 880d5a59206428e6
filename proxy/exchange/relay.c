/* The last step of an exchange: both bodies flow, each only as fast as its reader takes it. */
#include "conf/matcher.h"
#include "proxy/auth/credentials.h"
#include "proxy/exchange/forward.h"
#include "proxy/exchange/state.h"
#include "proxy/worker/worker.h"

enum {
    SILENCE_LIMIT_MS = 30 * MINUTES,
    /* A client that stops sending may still want its reply. Usually it has left, and so the origin should
     * stop working for it; more surely so if it stopped in the middle of the reply. */
    HALF_CLOSED_SILENCE_MS = 5 * SECONDS,
    LEFT_MID_REPLY_SILENCE_MS = 1 * SECONDS,
    /* A larger one may still be draining from socket buffers, which only looks like silence. */
    QUICK_UPLOAD_SIZE = 64 * 1024,
};

static void note_progress(struct exchange *exchange) {
    bool is_waiting_for_origin =
        !exchange->down.is_stalled &&
        (exchange->outcome.status || exchange->outcome.bytes_up <= QUICK_UPLOAD_SIZE);
    bool suspects_client = exchange->half_closed_limit && is_waiting_for_origin;
    exchange->if_late = suspects_client ? REASON_CLIENT_GONE : REASON_ORIGIN_TIMEOUT;
    deadline_set(&exchange->deadline, suspects_client ? exchange->half_closed_limit : SILENCE_LIMIT_MS);
}

/* An origin can show under one rule what it was sent under another, even on a stream that was open before. */
static void update_masks(struct exchange *exchange) {
    if (exchange->masks_version == credentials_version())
        return;
    exchange->masks_version = credentials_version();
    exchange->reply.is_guarded = matcher_visit_credentials(
        worker_policy()->matcher, &exchange->url.origin.host, credential_add_masks, &exchange->reply.masker);
}

void relay_start(struct exchange *exchange) {
    const struct credential *credential = exchange->attempt.rule->credential;
    struct reply *reply = &exchange->reply;
    update_masks(exchange);
    reply->drops_cookies = credential != NULL;
    struct forwarding forwarding = {
        .url = &exchange->url,
        .credential = credential,
        .credential_text = credential ? buffer_slice(&credential_value(credential)->text) : SLICE(""),
        .is_reply_searched = reply->is_guarded,
    };
    forward_head(exchange->origin, &exchange->request, &forwarding);
    exchange->is_sent = true;
    note_progress(exchange);
    if (exchange->up.is_done)
        forward_end(exchange->origin, &(struct fields){0}, credential);
    else
        exchange->client->operations->resume(exchange->client);
}

void exchange_on_reply(struct stream *origin, const struct message *reply) {
    struct exchange *exchange = origin->exchange;
    exchange->has_reply_begun = true;
    update_masks(exchange);
    const char *problem = reply_send_head(&exchange->reply, reply);
    if (problem) {
        exchange_fail(exchange, REASON_ORIGIN_ENCODING, problem);
        return;
    }
    if (reply->status >= 200)
        exchange->outcome.status = reply->status;
    note_progress(exchange);
}

bool exchange_wants_body(struct stream *stream) {
    struct exchange *exchange = stream->exchange;
    if (!exchange->is_sent)
        return false;
    bool is_up = stream == exchange->client;
    struct stream *reader = is_up ? exchange->origin : exchange->client;
    struct flow *flow = is_up ? &exchange->up : &exchange->down;
    flow->is_stalled = reader->operations->is_congested(reader);
    if (flow->is_stalled)
        note_progress(exchange);
    return !flow->is_stalled;
}

void exchange_on_drained(struct stream *stream) {
    struct exchange *exchange = stream->exchange;
    bool is_up = stream == exchange->origin;
    struct stream *writer = is_up ? exchange->client : exchange->origin;
    struct flow *flow = is_up ? &exchange->up : &exchange->down;
    if (!flow->is_stalled || !writer || stream->operations->is_congested(stream))
        return;
    flow->is_stalled = false;
    writer->operations->resume(writer);
}

size_t exchange_on_data(struct stream *stream, struct slice data) {
    struct exchange *exchange = stream->exchange;
    size_t taken = data.length;
    note_progress(exchange);
    if (stream == exchange->client) {
        exchange->outcome.bytes_up += data.length;
        exchange->origin->operations->send_data(exchange->origin, data);
        return taken;
    }
    update_masks(exchange);
    const char *problem = reply_send_data(&exchange->reply, data, &taken);
    if (problem)
        exchange_fail(exchange, REASON_ORIGIN_MALFORMED, problem);
    return taken;
}

void exchange_on_end(struct stream *stream, const struct fields *trailers) {
    struct exchange *exchange = stream->exchange;
    const char *problem = NULL;
    if (stream == exchange->client) {
        forward_end(exchange->origin, trailers, exchange->attempt.rule->credential);
        exchange->up.is_done = true;
    } else {
        update_masks(exchange);
        problem = reply_send_end(&exchange->reply, trailers);
        exchange->down.is_done = true;
    }
    /* After an early success the upload goes on. After an early refusal it stops (RFC 9112, 9.5). */
    if (problem)
        exchange_fail(exchange, REASON_ORIGIN_MALFORMED, problem);
    else if (exchange->down.is_done && (exchange->up.is_done || exchange->outcome.status >= 300))
        exchange_finish(exchange);
}

void exchange_on_half_close(struct stream *client) {
    struct exchange *exchange = client->exchange;
    if (exchange->half_closed_limit || !exchange->up.is_done)
        return;
    exchange->half_closed_limit =
        exchange->outcome.status ? LEFT_MID_REPLY_SILENCE_MS : HALF_CLOSED_SILENCE_MS;
    if (exchange->is_sent)
        note_progress(exchange);
}

static bool is_idempotent(struct slice method) {
    static const char *const methods[] = {"GET", "HEAD", "OPTIONS", "PUT", "DELETE"};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (slice_equals(method, slice_of(methods[i])))
            return true;
    return false;
}

/* An origin may close an idle connection just as we use it (RFC 9112, 9.3.1). */
static bool may_retry(const struct exchange *exchange) {
    return exchange->is_origin_reused && !exchange->has_reply_begun &&
           (!exchange->is_sent || (!exchange->request.has_body && is_idempotent(exchange->request.method)));
}

void exchange_on_failure(struct stream *stream, enum reason reason, const char *detail) {
    struct exchange *exchange = stream->exchange;
    if (reason == REASON_ORIGIN_CLOSED && may_retry(exchange))
        exchange_retry(exchange);
    else
        exchange_fail(exchange, reason, detail);
}
