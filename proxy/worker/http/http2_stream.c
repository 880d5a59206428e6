#include "proxy/worker/http/http2_stream.h"

#include "proxy/worker/context/counters.h"
#include "proxy/worker/http/http2_session.h"

#include <stdlib.h>

enum {
    OUTPUT_LIMIT = 64 * 1024,
    /* A window starts at HTTP/2's 64 KiB, and grows while a whole one passes in this time. */
    FAST_WINDOW_MS = 1 * SECONDS,
    WINDOW_GROWTH = 4,
    WINDOW_LIMIT = 4 * 1024 * 1024,
};

static size_t fields_size(const struct fields *fields) {
    return fields ? request_copy_size(&(struct message){.fields = *fields}) : 0;
}

static void account(struct http2_stream *stream) {
    share_keep(&stream->share, stream->input.capacity - buffer_length(&stream->input));
    share_hold(&stream->share, buffer_length(&stream->input) + fields_size(stream->trailers_in) +
                                   stream->output.capacity + fields_size(stream->trailers_out));
}

static void drop_trailers(struct http2_stream *stream, struct fields **trailers) {
    free(*trailers);
    *trailers = NULL;
    account(stream);
}

static struct fields *copy_fields(const struct fields *fields) {
    if (!fields->count)
        return NULL;
    struct message carrier = {.fields = *fields};
    struct fields *copy = memory_resize(NULL, sizeof *copy + request_copy_size(&carrier));
    *copy = request_copy(&carrier, copy + 1).fields;
    return copy;
}

static void reset(struct http2_stream *stream, uint32_t code) {
    if (stream->session && stream->id) {
        nghttp2_submit_rst_stream(stream->session->library, NGHTTP2_FLAG_NONE, stream->id, code);
        http2_session_wake(stream->session);
    } else if (stream->session) {
        http2_stream_detach(stream);
    }
}

/* Receiving. */

static void widen_window(struct http2_stream *stream) {
    uint32_t wider = stream->window * WINDOW_GROWTH;
    if (loop_now() - stream->counted_from <= FAST_WINDOW_MS && wider <= WINDOW_LIMIT &&
        buffer_length(&stream->input) < stream->window / 2 &&
        share_borrow(&stream->share, wider - stream->window)) {
        stream->window = wider;
        nghttp2_session_set_local_window_size(stream->session->library, NGHTTP2_FLAG_NONE, stream->id,
                                              (int32_t)wider);
    }
    stream->taken = 0;
    stream->counted_from = loop_now();
}

/* Returns how much the exchange took. The peer may send that much more. */
static size_t deliver(struct http2_stream *stream, struct slice data) {
    size_t taken = 0;
    while (taken < data.length && stream->stream.exchange && stream_wants_body(&stream->stream))
        taken += stream_on_data(&stream->stream, slice_first(slice_skip(data, taken), OUTPUT_LIMIT));
    if (taken && stream->session && !stream->has_ended) {
        nghttp2_session_consume_stream(stream->session->library, stream->id, taken);
        if ((stream->taken += taken) >= stream->window)
            widen_window(stream);
        http2_session_wake(stream->session);
    }
    return taken;
}

static void discard(struct http2_stream *stream, size_t length) {
    if (!length || !stream->discards_rest || !stream->session)
        return;
    nghttp2_session_consume_stream(stream->session->library, stream->id, length);
    http2_session_wake(stream->session);
}

static bool has_failed(const struct http2_stream *stream) {
    return stream->share.is_evicted || (stream->problem && !stream->has_ended);
}

/* The end of a body is passed on even under back-pressure, but not before the request's head has gone to the
 * origin. */
static void deliver_queue(struct http2_stream *stream) {
    if (buffer_length(&stream->input)) {
        buffer_consume(&stream->input, deliver(stream, buffer_slice(&stream->input)));
        buffer_free_if_empty(&stream->input);
        account(stream);
    }
    if (stream->stream.exchange && stream->has_ended && !stream->is_delivered &&
        !buffer_length(&stream->input) && stream_is_relaying(&stream->stream)) {
        stream->is_delivered = true;
        stream_on_end(&stream->stream, stream->trailers_in ? stream->trailers_in : &(struct fields){0});
        drop_trailers(stream, &stream->trailers_in);
    }
}

void http2_stream_on_data(struct http2_stream *stream, struct slice data) {
    if (stream->is_delivered || has_failed(stream))
        return;
    if (!buffer_length(&stream->input))
        data = slice_skip(data, deliver(stream, data));
    if (stream->stream.exchange && data.length) {
        buffer_append(&stream->input, data);
        account(stream);
    } else {
        discard(stream, data.length);
    }
}

void http2_stream_on_trailers(struct http2_stream *stream, const struct fields *trailers) {
    if (!stream->trailers_in)
        stream->trailers_in = copy_fields(trailers);
    account(stream);
}

void http2_stream_on_end(struct http2_stream *stream) {
    if (has_failed(stream))
        return;
    stream->has_ended = true;
    deliver_queue(stream);
}

/* Sending. */

static ssize_t offer_data(nghttp2_session *library, int32_t id, uint8_t *unused, size_t room, uint32_t *flags,
                          nghttp2_data_source *source, void *context) {
    struct http2_stream *stream = source->ptr;
    size_t waiting = buffer_length(&stream->output);
    if (stream->share.is_evicted || (!waiting && !stream->is_sent)) {
        stream->is_deferred = !stream->is_released && !stream->share.is_evicted;
        return stream->is_deferred ? NGHTTP2_ERR_DEFERRED
                                   : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE; /* a reset */
    }
    *flags = NGHTTP2_DATA_FLAG_NO_COPY;
    if (waiting > room)
        return (ssize_t)room;
    if (stream->is_sent)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (stream->trailers_out) {
        struct http2_lines lines;
        http2_lines_for_trailers(&lines, stream->trailers_out);
        if (nghttp2_submit_trailer(library, id, lines.items, lines.count) != 0)
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    }
    return (ssize_t)waiting;
}

const nghttp2_data_provider *http2_stream_body(struct http2_stream *stream, bool has_body,
                                               nghttp2_data_provider *storage) {
    stream->has_body_out = has_body;
    *storage = (nghttp2_data_provider){{.ptr = stream}, offer_data};
    return has_body ? storage : NULL;
}

void http2_stream_write(struct http2_stream *stream, size_t length, struct buffer *out) {
    buffer_append(out, slice_first(buffer_slice(&stream->output), length));
    buffer_consume(&stream->output, length);
    buffer_free_if_empty(&stream->output);
    account(stream);
}

static void resume_output(struct http2_stream *stream) {
    if (stream->is_deferred)
        nghttp2_session_resume_data(stream->session->library, stream->id);
    stream->is_deferred = false;
    http2_session_wake(stream->session);
}

void http2_send_data(struct stream *base, struct slice data) {
    struct http2_stream *stream = http2_stream_of(base);
    if (!stream->session || !stream->has_body_out || !data.length)
        return;
    buffer_append(&stream->output, data);
    account(stream);
    resume_output(stream);
}

void http2_send_end(struct stream *base, const struct fields *trailers) {
    struct http2_stream *stream = http2_stream_of(base);
    stream->is_sent = true;
    if (!stream->session || !stream->has_body_out)
        return;
    stream->trailers_out = copy_fields(trailers);
    account(stream);
    resume_output(stream);
}

/* More output would only take memory while the peer has no window for it or the connection has no room. */
static bool is_full(struct http2_stream *stream) {
    size_t waiting = buffer_length(&stream->output);
    return waiting && stream->session &&
           (waiting >= OUTPUT_LIMIT || connection_is_congested(stream->session->connection) ||
            nghttp2_session_get_stream_remote_window_size(stream->session->library, stream->id) == 0);
}

bool http2_is_congested(struct stream *base) {
    struct http2_stream *stream = http2_stream_of(base);
    bool is_congested = is_full(stream);
    if (is_congested)
        list_append(&stream->session->blocked, &stream->blocked_link);
    return is_congested;
}

void http2_stream_check_room(struct http2_stream *stream) {
    if (is_full(stream))
        return;
    list_remove(&stream->blocked_link);
    task_schedule(&stream->task);
}

/* Ending. */

/* Once nobody reads what the peer may still send, it is told to stop (RFC 9113, 8.1). */
static void stop_peer_if_unheard(struct http2_stream *stream) {
    if (stream->is_released && stream->is_flushed && !stream->has_ended && !stream->discards_rest)
        reset(stream, NGHTTP2_NO_ERROR);
}

void http2_stream_on_flushed(struct http2_stream *stream) {
    stream->is_flushed = true;
    drop_trailers(stream, &stream->trailers_out);
    stop_peer_if_unheard(stream);
}

void http2_release(struct stream *base) {
    struct http2_stream *stream = http2_stream_of(base);
    bool is_server = stream->role->is_server;
    stream->is_released = true;
    if (!stream->session || buffer_length(&stream->input))
        task_schedule(&stream->task);
    if (stream->is_sent && (is_server || stream->has_ended))
        stop_peer_if_unheard(stream);
    else if (is_server && stream->has_body_out && stream->session)
        resume_output(stream); /* what came before the cut goes first */
    else
        reset(stream, is_server ? NGHTTP2_INTERNAL_ERROR : NGHTTP2_CANCEL);
}

void http2_stream_fail(struct http2_stream *stream, const char *problem) {
    stream->problem = problem;
    reset(stream, NGHTTP2_PROTOCOL_ERROR);
}

void http2_stream_detach(struct http2_stream *stream) {
    list_remove(&stream->link);
    list_remove(&stream->blocked_link);
    stream->session->stream_count--;
    if (!stream->has_head && !stream->stream.exchange && stream->role->is_server)
        stream->role->on_closed(stream);
    http2_session_wake(stream->session);
    stream->session = NULL;
    buffer_free(&stream->output);
    task_schedule(&stream->task);
}

static void destroy(struct http2_stream *stream) {
    share_leave(&stream->share);
    task_cancel(&stream->task);
    free(stream->trailers_in);
    free(stream->trailers_out);
    counter_add(COUNTER_HTTP2_STREAMS, -1);
    free(stream);
}

static void on_task(struct task *task) {
    struct http2_stream *stream = CONTAINER_OF(task, struct http2_stream, task);
    struct stream *base = &stream->stream;
    if (stream->share.is_evicted || stream->is_connection_evicted) {
        reset(stream, NGHTTP2_ENHANCE_YOUR_CALM);
        buffer_free(&stream->output);
        if (base->exchange)
            stream_on_failure(base, REASON_OVER_BUDGET, NULL);
    }
    /* What a client sent before it left is dropped. What an origin sent before it left is still delivered. */
    bool is_abandoned =
        !stream->session && stream->role->is_server && !(stream->has_ended && stream->is_flushed);
    if (!is_abandoned)
        deliver_queue(stream);
    if (base->exchange && stream->session)
        stream_on_drained(base);
    else if (base->exchange && (is_abandoned || !buffer_length(&stream->input)))
        stream->role->on_closed(stream);

    if (base->exchange)
        return;
    discard(stream, buffer_length(&stream->input));
    buffer_free(&stream->input);
    account(stream);
    if (!stream->session)
        destroy(stream);
}

void http2_resume(struct stream *stream) {
    task_schedule(&http2_stream_of(stream)->task);
}

static void evict(struct share *share) {
    task_schedule_urgent(&CONTAINER_OF(share, struct http2_stream, share)->task);
}

struct http2_stream *http2_stream_new(struct http2_session *session,
                                      const struct stream_operations *operations) {
    struct http2_stream *stream = memory_resize(NULL, sizeof *stream);
    *stream = (struct http2_stream){.stream = {operations, .share = &stream->share},
                                    .role = session->role,
                                    .session = session,
                                    .task.run = on_task,
                                    .share.evict = evict,
                                    .window = NGHTTP2_INITIAL_WINDOW_SIZE,
                                    .counted_from = loop_now()};
    list_append(&session->streams, &stream->link);
    session->stream_count++;
    counter_add(COUNTER_HTTP2_STREAMS, 1);
    return stream;
}
