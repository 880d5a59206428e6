/* The last step of an exchange: both bodies flow, each only as fast as its reader takes it. */
#include "conf/judging/matcher.h"
#include "proxy/worker/auth/credentials.h"
#include "proxy/worker/context/config.h"
#include "proxy/worker/exchange/forward.h"
#include "proxy/worker/exchange/last_replies.h"
#include "proxy/worker/exchange/spending.h"
#include "proxy/worker/filters/range.h"
#include "proxy/worker/http/tunnel.h"

#include <stdlib.h>

enum {
    SILENCE_LIMIT_MS = 30 * MINUTES,
    TUNNEL_SILENCE_LIMIT_MS = 24 * 60 * MINUTES, /* shells and database pools sit idle */
    /* A client that stops sending may still want its reply. Usually it has left, and so the origin should
     * stop working for it; more surely so if it stopped in the middle of the reply. */
    HALF_CLOSED_SILENCE_MS = 5 * SECONDS,
    LEFT_MID_REPLY_SILENCE_MS = 1 * SECONDS,
    /* A larger upload may still be draining from socket buffers, during which the origin only seems silent.
     */
    QUICK_UPLOAD_SIZE = 64 * 1024,
};

static bool suspects_client(const struct exchange *exchange) {
    bool is_waiting_for_origin =
        !exchange->down.is_stalled &&
        (exchange->outcome.status || exchange->outcome.bytes_up <= QUICK_UPLOAD_SIZE);
    return exchange->half_closed_limit && is_waiting_for_origin;
}

void relay_note_progress(struct exchange *exchange) {
    bool is_open_tunnel =
        exchange->kind != EXCHANGE_REQUEST && !exchange->up.is_done && !exchange->down.is_done;
    uint64_t limit = is_open_tunnel ? TUNNEL_SILENCE_LIMIT_MS : SILENCE_LIMIT_MS;
    deadline_set(&exchange->deadline, suspects_client(exchange) ? exchange->half_closed_limit : limit);
}

void relay_time_out(struct exchange *exchange) {
    exchange_fail(exchange, suspects_client(exchange) ? REASON_CLIENT_GONE : REASON_ORIGIN_TIMEOUT, NULL);
}

static const struct credential *parent_credential(const struct exchange *exchange) {
    return exchange->origin->is_to_parent ? route_parent_credential() : NULL;
}

static struct credential_values values_of(const struct exchange *exchange,
                                          const struct credential *credential) {
    return credential ? credential_values(credential, exchange->tenant->name) : (struct credential_values){0};
}

/* Every secret of the host is masked, since the origin could echo here what it was sent under another rule,
 * even after this reply began. */
static void update_masks(struct exchange *exchange) {
    if (exchange->masks_version == credentials_version() || exchange->need.protocol == PROTOCOL_NONE)
        return;
    exchange->masks_version = credentials_version();
    masker_keep_first(&exchange->reply.filters.masker, exchange->first_mask_count);
    exchange->reply.filters.options.is_guarded |=
        matcher_visit_credentials(worker_policy()->credentials_by_host, &exchange->url.origin.host,
                                  credential_add_masks, &exchange->reply.filters.masker);
    if (parent_credential(exchange)) { /* a parent's error pages quote the request */
        credential_add_masks(parent_credential(exchange), &exchange->reply.filters.masker);
        exchange->reply.filters.options.is_guarded = true;
    }
}

/* What the reply will need depends on the request, and part of it changes what the origin is asked. */
static void prepare_reply(struct exchange *exchange) {
    const struct credential *credential = exchange->attempt.rule->credential;
    struct reply *reply = &exchange->reply;
    struct filter_options *options = &reply->filters.options;
    exchange->masks_version = 0;
    update_masks(exchange);
    exchange->first_mask_count = reply->filters.masker.set_count; /* these stay, whatever a reload changes */
    reply->drops_cookies = credential || exchange->attempt.rule->certificate;
    options->is_guarded |= options->listed_tools || options->reading;
    if (!options->is_guarded)
        return;
    options->clues = (struct encoding_clues){
        .was_offered_gzip = !reply->avoids_gzip && encoding_accepts_gzip(&exchange->request),
        .is_from_s3 = credential && slice_equals(slice_of(credential->auth.service), SLICE("s3")),
    };
    /* S3 answers ?partNumber with a 206, although the request has no Range. */
    options->refuses_unasked_part =
        slice_equals(exchange->request.method, SLICE("GET")) && !options->clues.is_from_s3;
    free(options->range); /* of an earlier try */
    options->range = byte_range_new(&exchange->request, reply->filters.masker.longest);
}

static void forward_request(struct exchange *exchange) {
    const struct credential *sent =
        forward_credential(exchange->attempt.rule->credential, &exchange->request, &exchange->url);
    const struct filter_options *options = &exchange->reply.filters.options;
    if (exchange->spending)
        spending_before_sending(exchange);
    prepare_reply(exchange);
    struct forwarding forwarding = {
        .url = &exchange->url,
        .credential = sent,
        .values = values_of(exchange, sent),
        .parent_credential = parent_credential(exchange),
        .parent_values = values_of(exchange, parent_credential(exchange)),
        .body = buffer_slice(&exchange->upload.start),
        .was_continued = exchange->upload.was_gathered,
        .is_reply_searched = options->is_guarded,
        .offers_gzip = options->clues.was_offered_gzip,
        .range = byte_range_widened(options->range),
        .may_have_token = exchange->reply.base != NULL,
    };
    exchange->credential_version = forwarding.values.version;
    forward_head(exchange->origin, &exchange->request, &forwarding);
}

void relay_start(struct exchange *exchange) {
    exchange->phase = PHASE_RELAYING;
    if (exchange->kind == EXCHANGE_TUNNEL)
        stream_on_reply(
            exchange->origin,
            &(struct message){.status = 200, .phrase = SLICE(TUNNEL_PHRASE), .opens_tunnel = true});
    else
        forward_request(exchange);
    exchange->up.is_done = false;
    exchange->upload.forwarded = 0;
    upload_forward(exchange);
}

/* Whether the request is safe to send twice (RFC 9110, 9.2.1). With a method override it may not be. */
static bool changes_nothing(const struct exchange *exchange) {
    const struct message *request = &exchange->request;
    struct slice query = exchange->url.query;
    for (struct query_item item; query_next(&query, &item);)
        if (query_item_is(&item, SLICE("_method")))
            return false;
    return !request->has_body && !fields_find(&request->fields, FIELD_METHOD_OVERRIDE, NULL) &&
           (slice_equals(request->method, SLICE("GET")) || slice_equals(request->method, SLICE("HEAD")) ||
            slice_equals(request->method, SLICE("OPTIONS")));
}

static void on_reply(struct stream *origin, const struct message *reply) {
    struct exchange *exchange = origin->exchange;
    if (encoding_is_in_doubt(reply, exchange->reply.filters.options.clues) && changes_nothing(exchange) &&
        !exchange->upload.is_lost) {
        exchange->reply.avoids_gzip = true;
        route_retry(exchange);
        return;
    }
    upload_forget(exchange);
    if (reply->status == 401 && exchange->attempt.rule->credential)
        credential_reject(exchange->attempt.rule->credential, exchange->tenant->name,
                          exchange->credential_version);
    if (origin->is_to_parent && reply->status == 407) {
        exchange_fail(exchange, REASON_PARENT, "it answered 407");
        return;
    }
    if (message_is_final(reply) && exchange->kind == EXCHANGE_REQUEST)
        last_replies_note(exchange->attempt.rule, reply->status);
    update_masks(exchange);
    const struct credential *credential = exchange->attempt.rule->credential;
    exchange->reply.filters.options.masked_fields = credential ? credential->auth.masked_field : NULL;
    const char *problem = reply_send_head(&exchange->reply, reply);
    if (problem) {
        exchange_fail(exchange, REASON_ORIGIN_ENCODING, problem);
        return;
    }
    if (message_is_final(reply))
        exchange->outcome.status = exchange->reply.status;
    if (reply->opens_tunnel) {
        exchange->kind = exchange->kind == EXCHANGE_TUNNEL ? EXCHANGE_TUNNEL : EXCHANGE_WEBSOCKET;
        exchange->up.is_done = exchange->upload.has_ended = false;
        exchange->half_closed_limit = 0;
    }
    relay_note_progress(exchange);
}

static bool is_relaying(const struct stream *stream) {
    return stream->exchange->phase == PHASE_RELAYING || exchange_is_gathering(stream->exchange);
}

static bool wants_body(struct stream *stream) {
    struct exchange *exchange = stream->exchange;
    bool is_up = stream == exchange->client;
    if (exchange->phase != PHASE_RELAYING || (is_up && upload_has_backlog(exchange)))
        return exchange_is_gathering(exchange) && !exchange->share.is_evicted;
    struct stream *reader = is_up ? exchange->origin : exchange->client;
    struct flow *flow = is_up ? &exchange->up : &exchange->down;
    flow->is_stalled = reader->operations->is_congested(reader);
    if (flow->is_stalled)
        relay_note_progress(exchange);
    return !flow->is_stalled;
}

void relay_resume(struct exchange *exchange) {
    if (spending_reads_frames(exchange))
        socket_calls_advance(exchange);
    else if (upload_has_backlog(exchange))
        upload_forward(exchange);
}

static void on_drained(struct stream *stream) {
    struct exchange *exchange = stream->exchange;
    bool is_up = stream == exchange->origin;
    struct stream *writer = is_up ? exchange->client : exchange->origin;
    struct flow *flow = is_up ? &exchange->up : &exchange->down;
    if (is_up && exchange->phase == PHASE_RELAYING &&
        upload_has_backlog(exchange)) { /* in a task, since forwarding may end the exchange */
        if (!stream->operations->is_congested(stream))
            task_schedule(&exchange->task);
        return;
    }
    if (!flow->is_stalled || !writer || stream->operations->is_congested(stream))
        return;
    flow->is_stalled = false;
    writer->operations->resume(writer);
}

static size_t on_data(struct stream *stream, struct slice data) {
    struct exchange *exchange = stream->exchange;
    size_t taken = data.length;
    if (stream == exchange->client) {
        upload_take(exchange, data);
        return taken;
    }
    relay_note_progress(exchange);
    update_masks(exchange);
    const char *problem = reply_send_data(&exchange->reply, data, &taken);
    if (problem)
        exchange_fail(exchange, REASON_ORIGIN_MALFORMED, problem);
    return taken;
}

/* After an early success the upload goes on. After an early refusal it stops (RFC 9112, 9.5). */
void relay_finish_if_done(struct exchange *exchange) {
    if (exchange->down.is_done && (exchange->up.is_done || exchange->outcome.status >= 300))
        exchange_finish(exchange);
    else
        relay_note_progress(exchange);
}

static void on_end(struct stream *stream, const struct fields *trailers) {
    struct exchange *exchange = stream->exchange;
    if (stream == exchange->client) {
        upload_end(exchange, trailers);
        return;
    }
    update_masks(exchange);
    const char *problem = reply_send_end(&exchange->reply, trailers);
    exchange->down.is_done = true;
    if (problem)
        exchange_fail(exchange, REASON_ORIGIN_MALFORMED, problem);
    else
        relay_finish_if_done(exchange);
}

static void on_upload_stopped(struct stream *stream) {
    struct exchange *exchange = stream->exchange;
    if (exchange->down.is_done)
        exchange_finish(exchange);
    else
        exchange_fail(exchange, REASON_CLIENT_GONE, NULL);
}

static void on_half_close(struct stream *client) {
    struct exchange *exchange = client->exchange;
    if (exchange->phase == PHASE_ASKING) { /* nobody should approve what its sender may have given up */
        exchange_refuse(exchange, REASON_CLIENT_GONE, NULL);
        return;
    }
    if (exchange->half_closed_limit || !exchange->upload.has_ended)
        return;
    exchange->half_closed_limit =
        exchange->outcome.status ? LEFT_MID_REPLY_SILENCE_MS : HALF_CLOSED_SILENCE_MS;
    if (exchange->phase == PHASE_RELAYING)
        relay_note_progress(exchange);
    spending_note_half_close(exchange);
}

/* An origin may close an idle connection just as we use it (RFC 9112, 9.3.1). */
static bool may_retry(const struct exchange *exchange) {
    return !exchange->upload.is_lost && exchange->retries < RETRY_LIMIT &&
           (exchange->origin->is_unprocessed ||
            (exchange->origin->is_reused && !exchange->retries && changes_nothing(exchange)));
}

static void on_failure(struct stream *stream, enum reason reason, const char *detail) {
    struct exchange *exchange = stream->exchange;
    if (reason == REASON_ORIGIN_CLOSED && may_retry(exchange))
        route_retry(exchange);
    else if (exchange_is_gathering(exchange) || exchange->phase == PHASE_BUDGET ||
             exchange->phase == PHASE_ASKING)
        exchange_refuse(exchange, reason, detail);
    else
        exchange_fail(exchange, reason, detail);
}

static void move(struct stream *from, struct stream *to) {
    struct exchange *exchange = from->exchange;
    exchange_attach(exchange, from == exchange->client ? &exchange->client : &exchange->origin, to);
    exchange->reply.client = exchange->client;
    to->peer = from->peer;
    from->exchange = NULL;
}

const struct stream_events relay_events = {
    .on_reply = on_reply,
    .is_relaying = is_relaying,
    .wants_body = wants_body,
    .on_data = on_data,
    .on_end = on_end,
    .on_drained = on_drained,
    .on_half_close = on_half_close,
    .on_upload_stopped = on_upload_stopped,
    .move = move,
    .on_failure = on_failure,
};
