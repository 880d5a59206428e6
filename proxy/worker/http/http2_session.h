/* An HTTP/2 connection on nghttp2: what the codecs towards clients and towards origins have in common. */
#pragma once

#include "proxy/worker/http/http2_head.h"
#include "proxy/worker/http/http2_stream.h"
#include "proxy/worker/io/connection.h"

enum {
    HTTP2_STREAM_LIMIT = 256, /* at once, from one client's connection */
    HTTP2_INTERIM_LIMIT = 32, /* replies passed on for one request; no window holds them back */
};

struct http2_role {
    bool is_server;
    /* For a stream that the peer opens. */
    struct http2_stream *(*accept)(struct http2_session *session);
    /* A head that is not trailers. `problem` is set if it could not be read. */
    void (*on_head)(struct http2_stream *stream, struct message *head, const char *problem);
    /* The stream has closed or failed. Must end its exchange, if it has one. */
    void (*on_closed)(struct http2_stream *stream);
    /* After reading or writing. May free the session. */
    void (*on_change)(struct http2_session *session);
};

struct http2_session {
    const struct http2_role *role;
    struct connection *connection;
    nghttp2_session *library;
    ssize_t library_bytes;
    struct list streams;
    size_t stream_count;
    struct list blocked; /* congested streams, whose exchanges must hear when there is room again */
    struct http2_block block;
    struct http2_stream *receiver; /* of the block that is arriving, or NULL */
    bool is_in_block;
    bool has_input;
    bool has_settings;   /* the peer's */
    const char *problem; /* static; the peer broke the protocol */
    struct task flush;
};

/* The caller hands the connection over to http2_session_on_ready(). */
void http2_session_start(struct http2_session *session, const struct http2_role *role,
                         struct connection *connection);
void http2_session_on_ready(void *session);
void http2_session_wake(struct http2_session *session);
bool http2_session_is_over(const struct http2_session *session);
/* Says goodbye, and closes the streams, which outlive it. The connection is the caller's to close. */
void http2_session_end(struct http2_session *session);
void http2_free_callbacks(void);
