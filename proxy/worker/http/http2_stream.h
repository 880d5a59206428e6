/* One stream of an HTTP/2 connection: its two queues, and flow control as back-pressure.
 * It frees itself once nghttp2 and its exchange are both done with it. */
#pragma once

#include "base/buffer.h"
#include "proxy/common/event/loop.h"
#include "proxy/worker/http/stream.h"

#include <nghttp2/nghttp2.h>

struct http2_stream {
    struct stream stream;
    const struct http2_role *role;
    struct http2_session *session; /* NULL once it is closed */
    struct list link;
    struct list blocked_link;
    int32_t id; /* 0 until its request is submitted */
    struct task task;
    struct share share;

    struct buffer input; /* what the exchange has not taken; the window bounds it */
    struct fields *trailers_in;
    bool has_head; /* the final one */
    bool has_ended;
    bool is_delivered; /* the exchange has had all, or wants nothing */
    uint32_t window;
    size_t taken; /* since `counted_from` */
    uint64_t counted_from;

    struct buffer output;
    struct fields *trailers_out;
    bool has_body_out;
    bool is_sent;    /* the outgoing message is whole, */
    bool is_flushed; /* and its last frame is with the connection */
    bool is_released;
    bool is_deferred;

    bool is_head_request;
    bool has_length;
    bool discards_rest; /* of a refused upload, in place of a reset */
    unsigned interim_count;
    uint64_t mark; /* where its request starts in the connection's output */
    bool is_reset_by_peer;
    bool is_connection_evicted;
    bool is_connection_timed_out;
    uint32_t close_code;
    const char *problem; /* static; the peer broke the protocol */
};

struct http2_stream *http2_stream_new(struct http2_session *session,
                                      const struct stream_operations *operations);
static inline struct http2_stream *http2_stream_of(struct stream *stream) {
    return CONTAINER_OF(stream, struct http2_stream, stream);
}

/* For send_head(): what gives nghttp2 the body, or NULL if there is none. */
const nghttp2_data_provider *http2_stream_body(struct http2_stream *stream, bool has_body,
                                               nghttp2_data_provider *storage);
/* The other stream operations. */
void http2_send_data(struct stream *stream, struct slice data);
void http2_send_end(struct stream *stream, const struct fields *trailers);
bool http2_is_congested(struct stream *stream);
void http2_resume(struct stream *stream);
void http2_release(struct stream *stream);

/* From the session. */
void http2_stream_on_data(struct http2_stream *stream, struct slice data);
void http2_stream_on_trailers(struct http2_stream *stream, const struct fields *trailers);
void http2_stream_on_end(struct http2_stream *stream);
void http2_stream_write(struct http2_stream *stream, size_t length, struct buffer *out);
void http2_stream_on_flushed(struct http2_stream *stream);
void http2_stream_check_room(struct http2_stream *stream);
void http2_stream_fail(struct http2_stream *stream, const char *problem);
void http2_stream_detach(struct http2_stream *stream);
