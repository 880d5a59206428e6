#include "proxy/worker/upstream/http1_client.h"

#include "proxy/worker/http/http1_codec.h"
#include "proxy/worker/http/tunnel.h"

#include <stdlib.h>

enum {

    /* Leave before the origin's announced time is up, so that a request never crosses its close. */
    IDLE_MARGIN_MS = 1 * SECONDS,
};

struct client {
    struct http1_codec codec;
    struct pool_entry entry;
    enum {
        CLIENT_IDLE,
        CLIENT_AWAITING_HEAD,
        CLIENT_READING_BODY,
        CLIENT_FINISHED,
    } state;
    bool is_head_request;
    bool awaits_websocket;
    uint64_t mark; /* where the request starts in the output */
    bool is_whole; /* the last exchange ran to its end both ways */
    uint64_t idle_ms;
};

static struct client *client_of(struct stream *stream) {
    return CONTAINER_OF(stream, struct client, codec.stream);
}

static void send_head(struct stream *stream, const struct message *request) {
    struct client *client = client_of(stream);
    struct buffer *out = connection_output(client->codec.connection);
    client->state = CLIENT_AWAITING_HEAD;
    client->is_head_request = slice_equals(request->method, SLICE("HEAD"));
    client->codec.is_sent = false;
    client->awaits_websocket = request->upgrade == UPGRADE_WEBSOCKET;
    connection_set_timeout(client->codec.connection, 0);
    buffer_append(out, request->method);
    buffer_append_byte(out, ' ');
    buffer_append(out, request->target);
    buffer_append(out, SLICE(" HTTP/1.1\r\nHost: "));
    buffer_append(out, request->authority);
    buffer_append(out, SLICE("\r\n"));
    http1_finish_head(&client->codec, request, true);
}

static bool is_quiet(const struct connection *connection) {
    return connection->input_state == INPUT_OPEN && !buffer_length(&connection->input) &&
           !connection->is_write_failed && !connection->is_timed_out;
}

static void release(struct stream *stream) {
    struct client *client = client_of(stream);
    struct http1_codec *codec = &client->codec;
    if (client->state != CLIENT_IDLE)
        client->is_whole =
            client->state == CLIENT_READING_BODY && codec->incoming.state == BODY_DONE && codec->is_sent;
    if (client->state != CLIENT_IDLE && client->is_whole && codec->keeps_alive && client->idle_ms &&
        is_quiet(codec->connection)) {
        client->state = CLIENT_IDLE;
        connection_set_timeout(codec->connection, client->idle_ms);
        pool_offer(&client->entry);
    } else {
        pool_remove(&client->entry);
        client->state = CLIENT_FINISHED;
        connection_wake(codec->connection);
    }
}

static const struct stream_operations operations = {
    .send_head = send_head,
    .send_data = http1_send_data,
    .send_end = http1_send_end,
    .is_congested = http1_is_congested,
    .resume = http1_resume,
    .release = release,
};

static struct stream *open_stream(struct pool_entry *entry) {
    struct client *client = CONTAINER_OF(entry, struct client, entry);
    client->mark = connection_mark(client->codec.connection);
    pool_reserve(entry);
    return &client->codec.stream;
}

static void close_idle(struct pool_entry *entry) {
    struct client *client = CONTAINER_OF(entry, struct client, entry);
    client->state = CLIENT_FINISHED;
    connection_wake(client->codec.connection);
}

static void report_close(struct client *client) {
    struct stream *stream = &client->codec.stream;
    const struct connection *connection = client->codec.connection;
    stream->is_unprocessed =
        client->state == CLIENT_IDLE || connection_ended_before(connection, client->mark);
    stream_on_failure(stream, connection_failure(connection, REASON_ORIGIN_CLOSED), NULL);
}

static void open_tunnel(struct client *client, const struct message *reply) {
    struct stream *tunnel = tunnel_to_origin(client->codec.connection);
    stream_move(&client->codec.stream, tunnel);
    client->codec.connection = NULL;
    client->state = CLIENT_FINISHED;
    pool_remove(&client->entry);
    stream_on_reply(tunnel, reply);
}

static uint64_t idle_time(const struct http1_head *head) {
    uint64_t announced = (uint64_t)head->idle_seconds * SECONDS;
    return announced && announced <= POOL_IDLE_TIMEOUT_MS ? announced - IDLE_MARGIN_MS : POOL_IDLE_TIMEOUT_MS;
}

/* False if it must wait. */
static bool read_head(struct client *client) {
    struct http1_codec *codec = &client->codec;
    struct slice text = slice_first(buffer_slice(&codec->connection->input), HEAD_SIZE_LIMIT);
    size_t size = http1_measure_head(text, &codec->scanned);
    struct http1_head head;
    const char *problem = NULL;
    if (size)
        problem = http1_parse_reply(slice_first(text, size), client->is_head_request, &head);
    else if (text.length == HEAD_SIZE_LIMIT)
        problem = "its head is over 64 KiB";
    else if (codec->connection->input_state != INPUT_OPEN && text.length)
        problem = "it ends before its head does";
    else if (codec->connection->tls_problem)
        stream_on_failure(&codec->stream, REASON_ORIGIN_TLS, codec->connection->tls_problem);
    else if (codec->connection->input_state != INPUT_OPEN)
        report_close(client);

    if (size && !problem && head.message.opens_tunnel &&
        (!client->awaits_websocket || head.message.upgrade != UPGRADE_WEBSOCKET))
        problem = "it switches protocols unasked";
    if (problem)
        stream_on_failure(&codec->stream, REASON_ORIGIN_MALFORMED, problem);
    if (problem || !size)
        return false;

    buffer_consume(&codec->connection->input, size);
    pool_note_reply(&client->entry, codec->connection->tls);
    if (head.message.opens_tunnel) {
        open_tunnel(client, &head.message);
        return false;
    }
    if (head.message.status >= 200) {
        client->state = CLIENT_READING_BODY;
        client->idle_ms = idle_time(&head);
        codec->keeps_alive = head.keeps_alive;
        http1_body_start(&codec->incoming, &head);
    }
    stream_on_reply(&codec->stream, &head.message);
    return true;
}

static void serve_exchange(struct client *client) {
    struct stream *stream = &client->codec.stream;
    const struct connection *connection = client->codec.connection;
    /* Interim replies obey back-pressure too, or an origin could send them without end. */
    while (client->state == CLIENT_AWAITING_HEAD && stream_wants_body(stream) && read_head(client))
        continue;
    if (client->state == CLIENT_READING_BODY)
        http1_relay_body(&client->codec, REASON_ORIGIN_MALFORMED, REASON_ORIGIN_CLOSED);
    if (!stream->exchange)
        return;
    bool expects_nothing = client->state == CLIENT_IDLE || (client->state == CLIENT_READING_BODY &&
                                                            client->codec.incoming.state == BODY_DONE);
    if (expects_nothing && !is_quiet(connection))
        report_close(client);
    else
        stream_on_drained(stream);
}

static void on_ready(void *context) {
    struct client *client = context;
    struct connection *connection = client->codec.connection;
    if (client->codec.stream.exchange)
        serve_exchange(client);
    if (client->codec.stream.exchange || (client->state == CLIENT_IDLE && is_quiet(connection)))
        return;
    /* An upload that the origin accepted early may still be queued. */
    pool_remove(&client->entry);
    if (client->codec.connection)
        connection_close(connection, client->is_whole ? CLOSING_GRACEFULLY : CLOSING_NOW);
    free(client);
}

struct stream *http1_client_new(struct connection *connection, struct pool *pool, const struct route *route) {
    struct client *client = memory_new(sizeof *client);
    client->codec = (struct http1_codec){.stream = {&operations, .is_to_parent = route->is_to_parent},
                                         .connection = connection};
    client->entry =
        (struct pool_entry){.pool = pool, .route = *route, .open = open_stream, .retire = close_idle};
    connection_set_timeout(connection, 0);
    connection_hand_over(connection, on_ready, client);
    return open_stream(&client->entry);
}
