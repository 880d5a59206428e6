/* The request's body. It streams, unless the rule has to see it first. */
#include "proxy/worker/exchange/forward.h"
#include "proxy/worker/exchange/spending.h"

enum {
    REPLAY_LIMIT = 1024 * 1024,
    PIECE_SIZE = 64 * 1024,
};

bool upload_has_backlog(const struct exchange *exchange) {
    return exchange->upload.forwarded < buffer_length(&exchange->upload.start);
}

void upload_forget(struct exchange *exchange) {
    exchange->upload.is_lost = true;
    if (upload_has_backlog(exchange))
        return;
    buffer_free(&exchange->upload.start);
    exchange->upload.forwarded = 0;
    share_hold(&exchange->share, 0);
    share_repay(&exchange->share);
}

void upload_gather(struct exchange *exchange, enum phase phase) {
    struct stream *client = exchange->client;
    struct upload *upload = &exchange->upload;
    if (!upload->was_gathered && fields_find(&exchange->request.fields, FIELD_EXPECT, NULL))
        client->operations->send_head(client, &(struct message){.status = 100, .phrase = status_phrase(100)});
    if (!exchange_is_gathering(exchange))
        client->operations->resume(client);
    upload->was_gathered = true;
    phase_await(exchange, phase);
}

static void gather(struct exchange *exchange, struct slice data) {
    struct upload *upload = &exchange->upload;
    if (exchange->phase == PHASE_DISCARDING)
        buffer_free(&upload->start);
    else
        buffer_append(&upload->start, data);
    share_hold(&exchange->share, buffer_length(&upload->start));
    if (!exchange->share.is_evicted)
        admit_body(exchange);
}

void upload_take(struct exchange *exchange, struct slice data) {
    struct upload *upload = &exchange->upload;
    exchange->outcome.bytes_up += data.length;
    if (exchange_is_gathering(exchange)) {
        gather(exchange, data);
        return;
    }
    if (spending_reads_frames(exchange)) {
        socket_calls_take(exchange, data);
        relay_note_progress(exchange);
        return;
    }
    if (!upload->is_lost && buffer_length(&upload->start) + data.length <= REPLAY_LIMIT &&
        share_borrow(&exchange->share, data.length)) {
        buffer_append(&upload->start, data);
        upload->forwarded += data.length;
    } else {
        upload_forget(exchange);
    }
    exchange->origin->operations->send_data(exchange->origin, data);
    relay_note_progress(exchange);
}

static void forward_the_end(struct exchange *exchange, const struct fields *trailers) {
    forward_end(exchange->origin, trailers, exchange->attempt.rule->credential);
    exchange->up.is_done = true;
    relay_finish_if_done(exchange);
}

void upload_end(struct exchange *exchange, const struct fields *trailers) {
    exchange->upload.has_ended = true;
    if (exchange_is_gathering(exchange)) {
        gather(exchange, SLICE(""));
        return;
    }
    if (trailers->count)
        upload_forget(exchange);
    if (!upload_has_backlog(exchange))
        forward_the_end(exchange, trailers);
}

void upload_forward(struct exchange *exchange) {
    struct upload *upload = &exchange->upload;
    struct stream *origin = exchange->origin;
    while (upload_has_backlog(exchange) && !origin->operations->is_congested(origin)) {
        struct slice piece =
            slice_first(slice_skip(buffer_slice(&upload->start), upload->forwarded), PIECE_SIZE);
        origin->operations->send_data(origin, piece);
        upload->forwarded += piece.length;
    }
    if (upload->is_lost || upload->forwarded > REPLAY_LIMIT)
        upload_forget(exchange);
    if (upload->has_ended && !upload_has_backlog(exchange)) {
        forward_the_end(exchange, &(struct fields){0});
        return;
    }
    relay_note_progress(exchange);
    if (!upload_has_backlog(exchange))
        exchange->client->operations->resume(exchange->client);
}
