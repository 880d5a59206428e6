#include "proxy/worker/ingress/http2_server.h"

#include "proxy/worker/context/shutdown.h"
#include "proxy/worker/http/http2_session.h"
#include "proxy/worker/ingress/dispatch.h"

#include <stdlib.h>

struct server {
    struct http2_session session;
    struct ingress *ingress;
    enum {
        AWAITING_HEAD,
        AWAITING_NOTHING,
        AWAITING_REQUEST
    } awaiting;
};

static struct server *server_of(struct http2_session *session) {
    return CONTAINER_OF(session, struct server, session);
}

static void send_head(struct stream *base, const struct message *reply) {
    struct http2_stream *stream = http2_stream_of(base);
    if (!stream->session)
        return;
    struct http2_lines lines;
    nghttp2_data_provider body;
    nghttp2_session *library = stream->session->library;
    http2_lines_for_reply(&lines, reply);
    /* curl 7.88 drops a reply that a reset follows while it is still sending. */
    stream->discards_rest = stream->has_length && reply->status >= 400;
    if (message_is_final(reply))
        nghttp2_submit_response(
            library, stream->id, lines.items, lines.count,
            http2_stream_body(stream, reply->has_body && !stream->is_head_request, &body));
    else if (++stream->interim_count <= HTTP2_INTERIM_LIMIT)
        nghttp2_submit_headers(library, NGHTTP2_FLAG_NONE, stream->id, NULL, lines.items, lines.count, NULL);
    http2_session_wake(stream->session);
}

static const struct stream_operations operations = {
    .send_head = send_head,
    .send_data = http2_send_data,
    .send_end = http2_send_end,
    .is_congested = http2_is_congested,
    .resume = http2_resume,
    .release = http2_release,
};

static struct http2_stream *accept_stream(struct http2_session *session) {
    return http2_stream_new(session, &operations);
}

static bool usually_has_body(struct slice method) {
    return slice_equals(method, SLICE("POST")) || slice_equals(method, SLICE("PUT")) ||
           slice_equals(method, SLICE("PATCH"));
}

static void on_request(struct http2_stream *stream, struct message *request, const char *problem) {
    struct server *server = server_of(stream->session);
    stream->has_head = true;
    stream->has_ended = stream->is_delivered = !request->has_body;
    stream->has_length = request->has_length;
    stream->is_head_request = slice_equals(request->method, SLICE("HEAD"));
    /* Without a length, some HTTP/1 servers answer 411. */
    request->has_length |= !request->has_body && usually_has_body(request->method);
    if (!problem && slice_equals(request->method, SLICE("CONNECT")))
        problem = "CONNECT needs HTTP/1.1";
    if (server->awaiting != AWAITING_NOTHING)
        connection_set_timeout(server->session.connection, 0);
    server->awaiting = AWAITING_NOTHING;
    if (shutdown_wants_clients_gone())
        nghttp2_submit_shutdown_notice(server->session.library);
    if (stream->session->block.is_too_large)
        dispatch_refusal(server->ingress, &stream->stream, REASON_HEAD_TOO_LARGE, NULL);
    else if (problem)
        dispatch_refusal(server->ingress, &stream->stream, REASON_MALFORMED, problem);
    else
        dispatch_request(server->ingress, &stream->stream, request);
}

static void on_closed(struct http2_stream *stream) {
    struct stream *base = &stream->stream;
    if (!base->exchange) {
        if (stream->problem && stream->problem != stream->session->problem)
            ingress_record_refusal(server_of(stream->session)->ingress, REASON_MALFORMED, stream->problem,
                                   NULL);
    } else if (stream->problem) {
        stream_on_failure(base, REASON_MALFORMED, stream->problem);
    } else if (stream->is_flushed && !stream->has_length) { /* as gRPC does when the server ends a call */
        stream_on_upload_stopped(base);
    } else {
        stream_on_failure(base, REASON_CLIENT_GONE, NULL);
    }
}

static void close_server(struct server *server, enum closing how) {
    http2_session_end(&server->session);
    ingress_close(server->ingress, how);
    free(server);
}

static void abort_server(void *session) {
    close_server(server_of(session), CLOSING_NOW);
}

static void record_ending(const struct server *server) {
    const struct http2_session *session = &server->session;
    if (session->problem)
        ingress_record_refusal(server->ingress, REASON_MALFORMED, session->problem, NULL);
    else if (server->awaiting == AWAITING_HEAD && session->connection->is_timed_out)
        ingress_record_refusal(server->ingress, REASON_CLIENT_TIMEOUT, NULL, NULL);
    else if (session->is_in_block || (!session->has_settings && session->has_input))
        ingress_record_refusal(server->ingress, REASON_MALFORMED, "it ends before its head does", NULL);
}

static void on_change(struct http2_session *session) {
    struct server *server = server_of(session);
    if (http2_session_is_over(session) || session->connection->is_timed_out) {
        record_ending(server);
        close_server(server, CLOSING_GRACEFULLY);
        return;
    }
    static const uint64_t limits[] = {
        [AWAITING_HEAD] = CLIENT_HEAD_TIMEOUT_MS, [AWAITING_REQUEST] = CLIENT_IDLE_TIMEOUT_MS};
    unsigned before = server->awaiting;
    if (session->is_in_block || !session->has_settings)
        server->awaiting = AWAITING_HEAD;
    else
        server->awaiting = session->stream_count ? AWAITING_NOTHING : AWAITING_REQUEST;
    if (server->awaiting != before)
        connection_set_timeout(session->connection, limits[server->awaiting]);
}

void http2_server_start(struct ingress *ingress) {
    static const struct http2_role role = {.is_server = true,
                                           .accept = accept_stream,
                                           .on_head = on_request,
                                           .on_closed = on_closed,
                                           .on_change = on_change};
    struct server *server = memory_new(sizeof *server);
    server->ingress = ingress;
    http2_session_start(&server->session, &role, ingress->connection);
    connection_set_timeout(ingress->connection, CLIENT_HEAD_TIMEOUT_MS);
    ingress_hand_over(ingress, http2_session_on_ready, abort_server, &server->session);
}
