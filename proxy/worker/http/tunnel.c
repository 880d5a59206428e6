#include "proxy/worker/http/tunnel.h"

#include <stdlib.h>

struct tunnel {
    struct stream stream;
    struct connection *connection;
    struct tunnel_client client; /* zeroed towards an origin */
    bool is_open;
    bool is_sent;
    bool has_ended;
};

static struct tunnel *tunnel_of(struct stream *stream) {
    return CONTAINER_OF(stream, struct tunnel, stream);
}

static void open_tunnel(struct tunnel *tunnel) {
    tunnel->is_open = true;
    connection_make_close_meaningful(tunnel->connection);
}

static void send_head(struct stream *stream, const struct message *reply) {
    struct tunnel *tunnel = tunnel_of(stream);
    if (tunnel->client.answer)
        tunnel->client.answer(tunnel->connection, reply);
    if (reply->opens_tunnel)
        open_tunnel(tunnel);
}

static void send_data(struct stream *stream, struct slice data) {
    if (tunnel_of(stream)->is_open)
        buffer_append(connection_output(tunnel_of(stream)->connection), data);
}

static void send_end(struct stream *stream, const struct fields *trailers) {
    struct tunnel *tunnel = tunnel_of(stream);
    tunnel->is_sent = tunnel->is_open || tunnel->client.answer;
    if (tunnel->is_sent)
        connection_end_output(tunnel->connection);
}

static bool is_congested(struct stream *stream) {
    return connection_is_congested(tunnel_of(stream)->connection);
}

static void wake(struct stream *stream) {
    connection_wake(tunnel_of(stream)->connection);
}

static const struct stream_operations operations = {
    .send_head = send_head,
    .send_data = send_data,
    .send_end = send_end,
    .is_congested = is_congested,
    .resume = wake,
    .release = wake,
};

static void relay(struct tunnel *tunnel) {
    struct stream *stream = &tunnel->stream;
    struct connection *connection = tunnel->connection;
    struct buffer *input = &connection->input;
    while (stream->exchange && buffer_length(input) && stream_wants_body(stream))
        buffer_consume(input, stream_on_data(stream, buffer_slice(input)));
    if (!stream->exchange || buffer_length(input) || connection->input_state == INPUT_OPEN ||
        tunnel->has_ended)
        return;

    /* The protocol inside a tunnel has its own framing, so an end without close_notify counts as a clean one.
     */
    if (!connection_has_peer_finished(connection)) {
        stream_on_failure(stream,
                          connection_failure(tunnel->connection, tunnel->client.owner ? REASON_CLIENT_GONE
                                                                                      : REASON_ORIGIN_CLOSED),
                          NULL);
    } else if (tunnel->is_open) {
        tunnel->has_ended = true;
        stream_on_end(stream, &(struct fields){0});
    }
}

static void close_tunnel(struct tunnel *tunnel) {
    enum closing how =
        tunnel->is_sent && (tunnel->has_ended || tunnel->client.owner) ? CLOSING_GRACEFULLY : CLOSING_RESET;
    if (tunnel->client.owner)
        tunnel->client.close(tunnel->client.owner, how);
    else
        connection_close(tunnel->connection, how);
    free(tunnel);
}

void tunnel_on_ready(void *context) {
    struct stream *stream = context;
    struct tunnel *tunnel = tunnel_of(stream);
    relay(tunnel);
    if (stream->exchange && !(tunnel->has_ended && tunnel->connection->is_write_failed))
        stream_on_drained(stream);
    else if (stream->exchange && tunnel->client.owner)
        stream_on_failure(stream, REASON_CLIENT_GONE, NULL);
    else if (stream->exchange)
        stream_on_upload_stopped(stream);
    if (stream->exchange && !tunnel->is_open && tunnel->connection->input_state != INPUT_OPEN)
        stream_on_half_close(stream);
    if (!stream->exchange)
        close_tunnel(tunnel);
}

void tunnel_abort(void *stream) {
    struct tunnel *tunnel = tunnel_of(stream);
    if (tunnel->stream.exchange)
        stream_on_failure(&tunnel->stream, REASON_CLIENT_GONE, NULL);
    close_tunnel(tunnel);
}

static struct tunnel *tunnel_new(struct connection *connection) {
    struct tunnel *tunnel = memory_new(sizeof *tunnel);
    *tunnel = (struct tunnel){.stream.operations = &operations, .connection = connection};
    connection_set_timeout(connection, 0);
    return tunnel;
}

struct stream *tunnel_from_client(struct connection *connection, struct tunnel_client client) {
    struct tunnel *tunnel = tunnel_new(connection);
    tunnel->client = client;
    return &tunnel->stream;
}

struct stream *tunnel_to_origin(struct connection *connection) {
    struct tunnel *tunnel = tunnel_new(connection);
    open_tunnel(tunnel);
    connection_hand_over(connection, tunnel_on_ready, &tunnel->stream);
    return &tunnel->stream;
}
