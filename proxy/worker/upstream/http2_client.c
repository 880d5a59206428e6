#include "proxy/worker/upstream/http2_client.h"

#include "proxy/worker/http/http2_session.h"

#include <stdlib.h>

enum {
    STREAM_LIMIT = 1024, /* however many the origin allows */
    SETTINGS_TIMEOUT_MS = 15 * SECONDS,
};

struct client {
    struct http2_session session;
    struct pool_entry entry;
    bool is_idle;
};

static struct client *client_of(struct http2_session *session) {
    return CONTAINER_OF(session, struct client, session);
}

static void send_head(struct stream *base, const struct message *request) {
    struct http2_stream *stream = http2_stream_of(base);
    struct http2_session *session = stream->session;
    if (!session)
        return;
    struct http2_lines lines;
    nghttp2_data_provider body;
    http2_lines_for_request(&lines, request, client_of(session)->entry.route.origin.scheme == SCHEME_HTTPS);
    stream->is_head_request = slice_equals(request->method, SLICE("HEAD"));
    stream->mark = connection_mark(session->connection);
    int32_t id = nghttp2_submit_request(session->library, NULL, lines.items, lines.count,
                                        http2_stream_body(stream, request->has_body, &body), stream);
    http2_session_wake(session);
    if (id > 0)
        stream->id = id;
    else
        http2_stream_detach(stream);
}

static const struct stream_operations operations = {
    .send_head = send_head,
    .send_data = http2_send_data,
    .send_end = http2_send_end,
    .is_congested = http2_is_congested,
    .resume = http2_resume,
    .release = http2_release,
};

static void on_reply(struct http2_stream *stream, struct message *reply, const char *problem) {
    if (problem || reply->status < 100) {
        http2_stream_fail(stream, problem ? problem : "its status is below 100");
        return;
    }
    if (stream->stream.exchange)
        pool_note_reply(&client_of(stream->session)->entry, stream->session->connection->tls);
    stream->has_head = message_is_final(reply);
    reply->has_length &= stream->has_head && reply->status != 204;
    reply->has_body &=
        stream->has_head && reply->status != 204 && reply->status != 304 && !stream->is_head_request;
    if (stream->stream.exchange && (stream->has_head || ++stream->interim_count <= HTTP2_INTERIM_LIMIT))
        stream_on_reply(&stream->stream, reply);
}

static void on_closed(struct http2_stream *stream) {
    struct stream *base = &stream->stream;
    if (stream->is_delivered) {
        stream_on_upload_stopped(base);
        return;
    }
    /* RFC 9113, 8.7. nghttp2 reports the streams that a GOAWAY leaves out as refused. */
    base->needs_http1 = stream->close_code == NGHTTP2_HTTP_1_1_REQUIRED;
    base->is_unprocessed |= !stream->id || stream->close_code == NGHTTP2_REFUSED_STREAM || base->needs_http1;
    if (stream->problem && !base->is_unprocessed)
        stream_on_failure(base,
                          stream->is_connection_timed_out ? REASON_ORIGIN_TIMEOUT : REASON_ORIGIN_MALFORMED,
                          stream->problem);
    else
        stream_on_failure(base, REASON_ORIGIN_CLOSED,
                          stream->is_reset_by_peer ? nghttp2_http2_strerror(stream->close_code) : NULL);
}

static void close_client(struct client *client) {
    struct http2_session *session = &client->session;
    struct connection *connection = session->connection;
    bool is_unused = !session->stream_count;
    list_each (link, &session->streams) {
        struct http2_stream *stream = CONTAINER_OF(link, struct http2_stream, link);
        stream->stream.is_unprocessed = connection_ended_before(connection, stream->mark);
    }
    if (!session->has_settings)
        pool_disappoint(&client->entry);
    pool_remove(&client->entry);
    http2_session_end(session);
    connection_close(connection, is_unused ? CLOSING_GRACEFULLY : CLOSING_NOW);
    free(client);
}

static void on_change(struct http2_session *session) {
    struct client *client = client_of(session);
    if (!session->has_settings && session->connection->is_timed_out)
        session->problem = "it chose HTTP/2, and sent no settings";
    if (!nghttp2_session_check_request_allowed(session->library))
        pool_remove(&client->entry);
    bool is_retired = !list_is_linked(&client->entry.link) || session->connection->is_timed_out;
    if (http2_session_is_over(session) || (is_retired && !session->stream_count)) {
        close_client(client);
        return;
    }
    if (!session->has_settings)
        return;
    bool is_idle = !session->stream_count;
    if (is_idle != client->is_idle || client->entry.is_pending)
        connection_set_timeout(session->connection, is_idle ? POOL_IDLE_TIMEOUT_MS : 0);
    client->is_idle = is_idle;
    if (client->entry.is_pending)
        pool_settle(&client->entry);
}

static struct stream *open_stream(struct pool_entry *entry) {
    struct client *client = CONTAINER_OF(entry, struct client, entry);
    struct http2_session *session = &client->session;
    uint32_t allowed =
        nghttp2_session_get_remote_settings(session->library, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    if (session->stream_count >= allowed || session->stream_count >= STREAM_LIMIT ||
        session->connection->is_write_failed)
        return NULL;
    if (client->is_idle)
        connection_set_timeout(session->connection, 0);
    client->is_idle = false;
    return &http2_stream_new(session, &operations)->stream;
}

static void retire(struct pool_entry *entry) {
    http2_session_wake(&CONTAINER_OF(entry, struct client, entry)->session);
}

struct stream *http2_client_new(struct connection *connection, struct pool *pool, const struct route *route) {
    static const struct http2_role role = {.is_server = false,
                                           .accept = NULL,
                                           .on_head = on_reply,
                                           .on_closed = on_closed,
                                           .on_change = on_change};
    struct client *client = memory_new(sizeof *client);
    http2_session_start(&client->session, &role, connection);
    /* The first request need not wait for the origin's limit on streams. The others do. */
    client->entry = (struct pool_entry){.pool = pool,
                                        .route = *route,
                                        .open = open_stream,
                                        .retire = retire,
                                        .is_shared = true,
                                        .is_pending = true};
    pool_offer(&client->entry);
    connection_set_timeout(connection, SETTINGS_TIMEOUT_MS);
    connection_hand_over(connection, http2_session_on_ready, &client->session);
    return &http2_stream_new(&client->session, &operations)->stream;
}
