#include "proxy/worker/http/http1_codec.h"

static void write_fields(struct buffer *out, const struct fields *fields) {
    vector_each (field, fields) {
        buffer_append(out, field->name);
        buffer_append(out, SLICE(": "));
        buffer_append(out, field->value);
        buffer_append(out, SLICE("\r\n"));
    }
}

void http1_finish_head(struct http1_codec *codec, const struct message *message, bool may_chunk) {
    struct buffer *out = connection_output(codec->connection);
    write_fields(out, &message->fields);
    if (message->upgrade == UPGRADE_WEBSOCKET)
        buffer_append(out, SLICE("Connection: Upgrade\r\nUpgrade: websocket\r\n"));
    codec->outgoing = FRAMING_NONE;
    if (message->has_length) {
        buffer_append(out, SLICE("Content-Length: "));
        buffer_append_number(out, message->length, 10);
        buffer_append(out, SLICE("\r\n"));
    }
    if (message->has_body && message->has_length) {
        codec->outgoing = FRAMING_LENGTH;
    } else if (message->has_body && may_chunk) {
        codec->outgoing = FRAMING_CHUNKED;
        buffer_append(out, SLICE("Transfer-Encoding: chunked\r\n"));
    } else if (message->has_body) {
        codec->outgoing = FRAMING_UNTIL_CLOSE;
        connection_make_close_meaningful(codec->connection);
    }
    buffer_append(out, SLICE("\r\n"));
}

void http1_send_data(struct stream *stream, struct slice data) {
    struct http1_codec *codec = http1_codec_of(stream);
    if (!data.length || codec->outgoing == FRAMING_NONE)
        return;
    struct buffer *out = connection_output(codec->connection);
    if (codec->outgoing != FRAMING_CHUNKED) {
        buffer_append(out, data);
        return;
    }
    buffer_reserve(out, data.length + sizeof "0123456789abcdef\r\n\r\n");
    buffer_append_number(out, data.length, 16);
    buffer_append(out, SLICE("\r\n"));
    buffer_append(out, data);
    buffer_append(out, SLICE("\r\n"));
}

void http1_send_end(struct stream *stream, const struct fields *trailers) {
    struct http1_codec *codec = http1_codec_of(stream);
    codec->is_sent = true;
    if (codec->outgoing != FRAMING_CHUNKED)
        return;
    struct buffer *out = connection_output(codec->connection);
    buffer_append(out, SLICE("0\r\n"));
    write_fields(out, trailers);
    buffer_append(out, SLICE("\r\n"));
}

bool http1_is_congested(struct stream *stream) {
    return connection_is_congested(http1_codec_of(stream)->connection);
}

void http1_resume(struct stream *stream) {
    connection_wake(http1_codec_of(stream)->connection);
}

void http1_relay_body(struct http1_codec *codec, enum reason if_malformed, enum reason if_cut) {
    struct stream *stream = &codec->stream;
    struct connection *connection = codec->connection;
    struct http1_head trailers;
    /* The end of a sized body is passed on even under back-pressure. If it waited, a client that has every
     * byte could leave before we saw the end. */
    while (stream->exchange && codec->incoming.state != BODY_DONE &&
           (http1_body_is_spent(&codec->incoming) ? stream_is_relaying(stream) : stream_wants_body(stream))) {
        struct body_step step = http1_body_next(&codec->incoming, &connection->input,
                                                connection->input_state == INPUT_ENDED, &trailers);
        if (step.kind == STEP_DATA) {
            http1_body_consume(&codec->incoming, &connection->input, stream_on_data(stream, step.data));
        } else if (step.kind == STEP_END) {
            stream_on_end(stream, &trailers.message.fields);
        } else if (step.kind == STEP_MALFORMED) {
            codec->keeps_alive = false;
            stream_on_failure(stream, if_malformed, step.problem);
        } else if (connection->input_state != INPUT_OPEN) {
            stream_on_failure(stream, connection_failure(connection, if_cut), NULL);
        } else {
            return;
        }
    }
}
