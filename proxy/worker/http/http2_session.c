#include "proxy/worker/http/http2_session.h"

#include "proxy/worker/io/library_memory.h"

enum {
    /* Each stream has its own window. The connection's is given back at once, so that a slow reader stalls no
     * other stream. */
    CONNECTION_WINDOW = 1 << 30,
    FRAME_HEADER_SIZE = 9,
    USUAL_SESSION_SIZE = 64 * 1024,
    USUAL_STREAM_SIZE = 2 * 1024,
    /* With this many frames unsent we stop reading, or a peer that never reads could fill our memory with
     * answers. */
    QUEUED_FRAME_LIMIT = 4096,
    /* A signature repeats the names of a head, and an encoded secret is up to three times as long. */
    SENT_BLOCK_LIMIT = 4 * HEAD_SIZE_LIMIT,
};

static _Thread_local nghttp2_session_callbacks *callbacks;

static struct http2_stream *find_stream(const struct http2_session *session, int32_t id) {
    return id ? nghttp2_session_get_stream_user_data(session->library, id) : NULL;
}

static int on_block_start(nghttp2_session *library, const nghttp2_frame *frame, void *context) {
    struct http2_session *session = context;
    http2_block_clear(&session->block);
    session->is_in_block = true;
    if (session->role->is_server && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        session->receiver = session->role->accept(session);
        session->receiver->id = frame->hd.stream_id;
        nghttp2_session_set_stream_user_data(library, frame->hd.stream_id, session->receiver);
    } else {
        session->receiver = find_stream(session, frame->hd.stream_id);
    }
    return 0;
}

static int on_field(nghttp2_session *library, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                    void *context) {
    http2_block_add(&((struct http2_session *)context)->block,
                    (struct slice){(const char *)name, name_length},
                    (struct slice){(const char *)value, value_length});
    return 0;
}

static void finish_block(struct http2_session *session, bool ends_stream) {
    struct http2_stream *stream = session->receiver;
    session->is_in_block = false;
    session->receiver = NULL;
    if (!stream)
        return;
    struct http2_head head;
    const char *problem = http2_head_read(&session->block, &head);
    head.message.has_body = !ends_stream;
    if (!stream->has_head)
        session->role->on_head(stream, &head.message, problem);
    else if (problem)
        http2_stream_fail(stream, problem);
    else
        http2_stream_on_trailers(stream, &head.message.fields);
    buffer_free(&head.cookies);
    if (ends_stream)
        http2_stream_on_end(stream);
}

static int on_frame(nghttp2_session *library, const nghttp2_frame *frame, void *context) {
    struct http2_session *session = context;
    bool ends_stream = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    struct http2_stream *stream = NULL;
    if (frame->hd.type == NGHTTP2_HEADERS)
        finish_block(session, ends_stream);
    else if (frame->hd.type == NGHTTP2_DATA && ends_stream &&
             (stream = find_stream(session, frame->hd.stream_id)))
        http2_stream_on_end(stream);
    else if (frame->hd.type == NGHTTP2_RST_STREAM && (stream = find_stream(session, frame->hd.stream_id)))
        stream->is_reset_by_peer = true;
    else if (frame->hd.type == NGHTTP2_SETTINGS)
        session->has_settings = true;
    return 0;
}

static int on_data(nghttp2_session *library, uint8_t flags, int32_t id, const uint8_t *data, size_t length,
                   void *context) {
    struct http2_stream *stream = find_stream(context, id);
    nghttp2_session_consume_connection(library, length);
    if (stream)
        http2_stream_on_data(stream, (struct slice){(const char *)data, length});
    return 0;
}

static int on_invalid_frame(nghttp2_session *library, const nghttp2_frame *frame, int error, void *context) {
    struct http2_stream *stream = find_stream(context, frame->hd.stream_id);
    if (stream && !stream->problem)
        stream->problem = nghttp2_strerror(error);
    return 0;
}

static int on_stream_close(nghttp2_session *library, int32_t id, uint32_t code, void *context) {
    struct http2_session *session = context;
    struct http2_stream *stream = find_stream(session, id);
    if (!stream)
        return 0;
    if (stream == session->receiver) {
        session->receiver = NULL;
        session->is_in_block = false;
    }
    /* nghttp2 resets a stream whose body is not as long as was said, and tells nobody why. */
    if (code == NGHTTP2_PROTOCOL_ERROR && !stream->is_reset_by_peer && !stream->problem)
        stream->problem = "its frames break the rules of HTTP/2, or disagree with its length";
    stream->close_code = code;
    http2_stream_detach(stream);
    return 0;
}

static int on_frame_sent(nghttp2_session *library, const nghttp2_frame *frame, void *context) {
    struct http2_session *session = context;
    struct http2_stream *stream = NULL;
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR)
        session->problem = frame->goaway.error_code == NGHTTP2_INTERNAL_ERROR
                               ? "it resets streams too often"
                               : nghttp2_http2_strerror(frame->goaway.error_code);
    else if (frame->hd.type <= NGHTTP2_HEADERS && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) &&
             (stream = find_stream(session, frame->hd.stream_id)))
        http2_stream_on_flushed(stream);
    return 0;
}

static int write_data_frame(nghttp2_session *library, nghttp2_frame *frame, const uint8_t *header,
                            size_t length, nghttp2_data_source *source, void *context) {
    struct http2_session *session = context;
    struct buffer *out = connection_output(session->connection);
    buffer_reserve(out, FRAME_HEADER_SIZE + length);
    buffer_append(out, (struct slice){(const char *)header, FRAME_HEADER_SIZE});
    http2_stream_write(source->ptr, length, out);
    return connection_is_congested(session->connection) ? NGHTTP2_ERR_PAUSE : 0;
}

static nghttp2_session_callbacks *new_callbacks(void) {
    nghttp2_session_callbacks *made = NULL;
    nghttp2_session_callbacks_new(&made);
    nghttp2_session_callbacks_set_on_begin_headers_callback(memory_require(made), on_block_start);
    nghttp2_session_callbacks_set_on_header_callback(made, on_field);
    nghttp2_session_callbacks_set_on_frame_recv_callback(made, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(made, on_data);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(made, on_invalid_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(made, on_stream_close);
    nghttp2_session_callbacks_set_on_frame_send_callback(made, on_frame_sent);
    nghttp2_session_callbacks_set_send_data_callback(made, write_data_frame);
    return made;
}

void http2_free_callbacks(void) {
    nghttp2_session_callbacks_del(callbacks);
}

static void write_frames(struct http2_session *session) {
    while (!connection_is_congested(session->connection)) {
        const uint8_t *bytes = NULL;
        ssize_t count = nghttp2_session_mem_send(session->library, &bytes);
        if (count < 0)
            session->problem = nghttp2_strerror((int)count);
        if (count <= 0)
            return;
        buffer_append(connection_output(session->connection),
                      (struct slice){(const char *)bytes, (size_t)count});
    }
}

static bool is_backed_up(const struct http2_session *session) {
    return nghttp2_session_get_outbound_queue_size(session->library) > QUEUED_FRAME_LIMIT;
}

static void account(const struct http2_session *session) {
    connection_charge_owner(session->connection,
                            (size_t)session->library_bytes + session->block.fields.capacity,
                            USUAL_SESSION_SIZE + session->stream_count * USUAL_STREAM_SIZE);
}

static void flush(struct task *task) {
    struct http2_session *session = CONTAINER_OF(task, struct http2_session, flush);
    if (!http2_session_is_over(session))
        write_frames(session);
    list_each (link, &session->blocked)
        http2_stream_check_room(CONTAINER_OF(link, struct http2_stream, blocked_link));
    if (buffer_length(&session->connection->input) && !is_backed_up(session))
        connection_wake(session->connection);
    account(session);
    session->role->on_change(session);
}

void http2_session_on_ready(void *context) {
    struct http2_session *session = context;
    struct buffer *input = &session->connection->input;
    if (buffer_length(input) && !is_backed_up(session)) {
        struct slice bytes = buffer_slice(input);
        ssize_t result =
            session->problem
                ? 0
                : nghttp2_session_mem_recv(session->library, (const uint8_t *)bytes.data, bytes.length);
        if (result < 0)
            session->problem = nghttp2_strerror((int)result);
        buffer_clear(input);
        session->has_input = true;
        if (!session->is_in_block)
            buffer_free(&session->block.fields);
        account(session);
    }
    http2_session_wake(session);
}

void http2_session_wake(struct http2_session *session) {
    task_schedule(&session->flush);
}

void http2_session_start(struct http2_session *session, const struct http2_role *role,
                         struct connection *connection) {
    *session = (struct http2_session){.role = role, .connection = connection, .flush.run = flush};
    if (!callbacks)
        callbacks = new_callbacks();
    nghttp2_option *options = NULL;
    nghttp2_option_new(&options);
    nghttp2_option_set_no_auto_window_update(memory_require(options), 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1); /* we trim */
    nghttp2_option_set_max_send_header_block_length(options, SENT_BLOCK_LIMIT);
    nghttp2_mem allocator = library_memory_for_nghttp2(&session->library_bytes);
    int result = (role->is_server ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
        &session->library, callbacks, session, options, &allocator);
    nghttp2_option_del(options);
    memory_require(result == 0 ? session : NULL);

    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
        role->is_server
            ? (nghttp2_settings_entry){NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, HTTP2_STREAM_LIMIT}
            : (nghttp2_settings_entry){NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
    };
    nghttp2_submit_settings(session->library, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings));
    nghttp2_session_set_local_window_size(session->library, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW);
}

bool http2_session_is_over(const struct http2_session *session) {
    const struct connection *connection = session->connection;
    bool has_input_ended = connection->input_state != INPUT_OPEN &&
                           (!buffer_length(&connection->input) || is_backed_up(session));
    /* After a failed write, what the peer sent before it left is still to be read. */
    return session->problem || has_input_ended || (session->role->is_server && connection->is_write_failed) ||
           (!nghttp2_session_want_read(session->library) && !nghttp2_session_want_write(session->library));
}

void http2_session_end(struct http2_session *session) {
    list_each (link, &session->streams) {
        struct http2_stream *stream = CONTAINER_OF(link, struct http2_stream, link);
        if (stream->id)
            nghttp2_session_set_stream_user_data(session->library, stream->id, NULL);
        stream->problem = stream->problem ? stream->problem : session->problem;
        stream->close_code = NGHTTP2_CANCEL;
        stream->is_connection_evicted = session->connection->share.is_evicted;
        stream->is_connection_timed_out = session->connection->is_timed_out;
        http2_stream_detach(stream);
    }
    /* A terminated session sends its GOAWAY and nothing else. After an error, nghttp2 may only be deleted. */
    if (!session->problem && nghttp2_session_terminate_session(session->library, NGHTTP2_NO_ERROR) == 0)
        write_frames(session);
    nghttp2_session_del(session->library);
    buffer_free(&session->block.fields);
    account(session);
    task_cancel(&session->flush);
}
