#include "proxy/worker/ingress/http1_server.h"

#include "proxy/worker/context/shutdown.h"
#include "proxy/worker/http/http1_codec.h"
#include "proxy/worker/ingress/dispatch.h"

enum {

    /* The unread body of a refused request is skipped up to this size; beyond it we close. */
    SKIPPED_BODY_LIMIT = 64 * 1024,
};

struct server {
    struct http1_codec codec;
    struct ingress *ingress;
    bool is_version_1_0;
    bool is_head_request;
    bool awaits_continue;
    bool is_head_started;
    bool has_first_line;
};

static struct server *server_of(struct stream *stream) {
    return CONTAINER_OF(stream, struct server, codec.stream);
}

/* A client that is refused during its upload may stop at any byte, and then we cannot tell where its next
 * request starts. */
static bool can_skip_body(const struct server *server) {
    const struct http1_body *body = &server->codec.incoming;
    return http1_body_is_spent(body) ||
           (body->state == BODY_SIZED && body->remaining <= SKIPPED_BODY_LIMIT && !server->awaits_continue);
}

static void write_status_line(struct buffer *out, const struct message *reply) {
    buffer_append(out, SLICE("HTTP/1.1 "));
    buffer_append_number(out, reply->status, 10);
    buffer_append_byte(out, ' ');
    buffer_append(out, reply->phrase);
    buffer_append(out, SLICE("\r\n"));
}

static void open_tunnel(struct server *server, const struct message *reply) {
    write_status_line(connection_output(server->codec.connection), reply);
    http1_finish_head(&server->codec, reply, false);
    struct stream *tunnel = dispatch_switch_to_tunnel(server->ingress, NULL);
    tunnel->operations->send_head(tunnel, reply);
    stream_move(&server->codec.stream, tunnel);
    free(server);
}

static void send_head(struct stream *stream, const struct message *reply) {
    struct server *server = server_of(stream);
    struct http1_codec *codec = &server->codec;
    if (reply->opens_tunnel) {
        open_tunnel(server, reply);
        return;
    }
    if (reply->status == 100)
        server->awaits_continue = false;
    if (reply->status < 200 && server->is_version_1_0)
        return;
    struct buffer *out = connection_output(codec->connection);
    if (reply->has_body && reply->has_length && reply->length < SKIPPED_BODY_LIMIT / 4)
        buffer_reserve(out, reply->length + 512); /* so that a small reply needs one allocation */
    write_status_line(out, reply);

    struct message framed = *reply;
    framed.has_body &= !server->is_head_request;
    if (reply->status >= 200) {
        /* HTTP/2 needs no length to say that a body is empty. */
        framed.has_length |=
            !reply->has_body && !server->is_head_request && reply->status != 204 && reply->status != 304;
        bool ends_by_closing = server->is_version_1_0 && framed.has_body && !framed.has_length;
        if (ends_by_closing || shutdown_wants_clients_gone() ||
            ((reply->status >= 300 || server->awaits_continue) && !can_skip_body(server)))
            codec->keeps_alive = false;
        if (!codec->keeps_alive)
            buffer_append(out, SLICE("Connection: close\r\n"));
        else if (server->is_version_1_0)
            buffer_append(out, SLICE("Connection: keep-alive\r\n"));
    }
    http1_finish_head(codec, &framed, !server->is_version_1_0);
}

static void release(struct stream *stream) {
    struct connection *connection = server_of(stream)->codec.connection;
    connection_set_timeout(connection, CLIENT_IDLE_TIMEOUT_MS);
    connection_wake(connection);
}

static const struct stream_operations operations = {
    .send_head = send_head,
    .send_data = http1_send_data,
    .send_end = http1_send_end,
    .is_congested = http1_is_congested,
    .resume = http1_resume,
    .release = release,
};

static void close_server(struct server *server, enum closing how) {
    ingress_close(server->ingress, how);
    free(server);
}

static void abort_server(void *context) {
    struct server *server = context;
    if (server->codec.stream.exchange)
        stream_on_failure(&server->codec.stream, REASON_CLIENT_GONE, NULL);
    close_server(server, server->codec.is_sent ? CLOSING_NOW : CLOSING_RESET);
}

static void serve_exchange(struct server *server) {
    struct stream *stream = &server->codec.stream;
    const struct connection *connection = server->codec.connection;
    http1_relay_body(&server->codec, REASON_MALFORMED, REASON_CLIENT_GONE);
    if (!stream->exchange)
        return;
    if (connection->is_write_failed || connection->input_state == INPUT_CUT) {
        stream_on_failure(stream, connection_failure(connection, REASON_CLIENT_GONE), NULL);
        return;
    }
    stream_on_drained(stream);
    if (connection->input_state == INPUT_ENDED)
        stream_on_half_close(stream);
}

static void reject_request(struct server *server, enum reason reason, const char *detail) {
    *server =
        (struct server){.codec = {.stream = server->codec.stream, .connection = server->codec.connection},
                        .ingress = server->ingress};
    dispatch_refusal(server->ingress, &server->codec.stream, reason, detail);
}

/* Other protocols send a greeting and wait for ours, so they must not be left to time out. */
static bool may_be_http(struct server *server, struct slice input, size_t seen_before) {
    if (!server->has_first_line && slice_has(slice_skip(input, seen_before), '\n')) {
        server->has_first_line = true;
        struct slice line = slice_take_until(&input, '\n');
        return memmem(line.data, line.length, " HTTP/", strlen(" HTTP/")) != NULL;
    }
    return ascii_is_alphanumeric(input.data[0]) || input.data[0] == '\r';
}

/* True if a refusal went out. */
static bool check_partial_head(struct server *server, struct slice input, size_t seen_before) {
    struct connection *connection = server->codec.connection;
    if (input.length >= HEAD_SIZE_LIMIT)
        reject_request(server, slice_has(input, '\n') ? REASON_HEAD_TOO_LARGE : REASON_URL_TOO_LONG, NULL);
    else if (!may_be_http(server, input, seen_before))
        reject_request(server, REASON_NOT_HTTP, NULL);
    else if (connection->is_timed_out)
        reject_request(server, REASON_CLIENT_TIMEOUT, NULL);
    else if (connection->input_state != INPUT_OPEN)
        reject_request(server, REASON_MALFORMED, "it ends before its head does");
    else if (!server->is_head_started)
        connection_set_timeout(connection, CLIENT_HEAD_TIMEOUT_MS);
    server->is_head_started = true;
    return !server->codec.keeps_alive;
}

enum progress {
    PROGRESS_MADE,
    PROGRESS_WAITING,
    PROGRESS_HANDED_OVER,
};

static enum progress begin_exchange(struct server *server, const struct http1_head *head) {
    struct http1_codec *codec = &server->codec;
    server->is_version_1_0 = head->is_version_1_0;
    server->is_head_request = slice_equals(head->message.method, SLICE("HEAD"));
    server->awaits_continue =
        head->message.has_body && fields_find(&head->message.fields, FIELD_EXPECT, NULL);
    server->is_head_started = server->has_first_line = false;
    codec->keeps_alive = head->keeps_alive;
    codec->is_sent = false;
    codec->outgoing = FRAMING_NONE;
    codec->incoming = (struct http1_body){BODY_DONE};
    if (head->message.has_body)
        http1_body_start(&codec->incoming, head);
    connection_set_timeout(codec->connection, 0);
    if (dispatch_request(server->ingress, &codec->stream, &head->message) != DISPATCHED_CONNECT)
        return PROGRESS_MADE;
    buffer_append(connection_output(codec->connection), SLICE("HTTP/1.1 200 " TUNNEL_PHRASE "\r\n\r\n"));
    ingress_await_protocol(server->ingress);
    free(server);
    return PROGRESS_HANDED_OVER;
}

static enum progress read_request(struct server *server) {
    struct buffer *input = &server->codec.connection->input;
    struct slice text = buffer_slice(input);
    while (slice_take_prefix(&text, SLICE("\r\n"))) { /* RFC 9112, 2.2 */
        buffer_consume(input, 2);
        server->codec.scanned = 0;
    }
    if (!text.length)
        return PROGRESS_WAITING;
    text = slice_first(text, HEAD_SIZE_LIMIT);
    size_t seen_before = server->codec.scanned;
    size_t size = http1_measure_head(text, &server->codec.scanned);
    if (!size)
        return check_partial_head(server, text, seen_before) ? PROGRESS_MADE : PROGRESS_WAITING;

    struct http1_head head;
    const char *problem = http1_parse_request(slice_first(text, size), &head);
    buffer_consume(input, size);
    if (!problem)
        return begin_exchange(server, &head);
    reject_request(server, head.has_too_many_fields ? REASON_HEAD_TOO_LARGE : REASON_MALFORMED, problem);
    return PROGRESS_MADE;
}

static bool skip_body(struct server *server) {
    struct http1_codec *codec = &server->codec;
    struct http1_head trailers;
    while (codec->incoming.state != BODY_DONE) {
        struct body_step step =
            http1_body_next(&codec->incoming, &codec->connection->input, false, &trailers);
        if (step.kind == STEP_DATA)
            http1_body_consume(&codec->incoming, &codec->connection->input, step.data.length);
        else if (step.kind != STEP_END)
            return false;
    }
    return true;
}

/* How the connection must close now that no exchange runs on it, if it must. */
static enum closing closing_after_reply(const struct server *server) {
    const struct http1_codec *codec = &server->codec;
    if (codec->connection->is_write_failed)
        return CLOSING_NOW;
    if (!codec->is_sent) /* where closing would mark the end, only a reset shows the cut */
        return codec->outgoing == FRAMING_UNTIL_CLOSE ? CLOSING_RESET : CLOSING_CUT;
    return codec->keeps_alive && can_skip_body(server) ? CLOSING_NOT : CLOSING_GRACEFULLY;
}

static void on_ready(void *context) {
    struct server *server = context;
    struct connection *connection = server->codec.connection;
    enum progress progress = PROGRESS_MADE;
    while (progress == PROGRESS_MADE) {
        if (server->codec.stream.exchange)
            serve_exchange(server);
        if (server->codec.stream.exchange)
            return;
        enum closing closing = closing_after_reply(server);
        if (closing) {
            close_server(server, closing);
            return;
        }
        if (connection_is_congested(connection) && !connection->is_timed_out)
            return;
        progress = skip_body(server) ? read_request(server) : PROGRESS_WAITING;
    }
    if (progress == PROGRESS_WAITING && (connection->is_timed_out || connection->input_state != INPUT_OPEN))
        close_server(server, CLOSING_GRACEFULLY);
}

void http1_server_start(struct ingress *ingress) {
    struct server *server = memory_new(sizeof *server);
    server->ingress = ingress;
    server->codec = (struct http1_codec){.stream.operations = &operations,
                                         .connection = ingress->connection,
                                         .is_sent = true,
                                         .keeps_alive = true};
    connection_set_timeout(ingress->connection, CLIENT_IDLE_TIMEOUT_MS);
    ingress_hand_over(ingress, on_ready, abort_server, server);
}
