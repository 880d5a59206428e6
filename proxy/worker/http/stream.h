/* One request and its reply on one side of the proxy: the seam between a codec and an exchange.
 *
 * A stream's operations only queue output and schedule tasks; they never call back into the exchange.
 * The calls in the other direction may end the exchange, which then sets `exchange` to NULL. */
#pragma once

#include "base/address.h"
#include "conf/model/reason.h"
#include "proxy/common/http/message.h"
#include "proxy/worker/io/budget.h"

/* The address that a connection leads to. */
struct peer {
    struct address address;
    bool is_own;
    bool is_unresolved; /* only the parent knows it */
};

struct stream {
    const struct stream_operations *operations;
    const struct stream_events *events; /* set together with `exchange` */
    struct exchange *exchange;
    struct share *share; /* NULL if the codec queues nothing for the stream alone */
    /* Towards an origin. The last two are set before stream_on_failure(). */
    struct peer peer;
    bool is_reused;      /* its connection came from the pool */
    bool is_to_parent;   /* a parent proxy reads this request */
    bool is_unprocessed; /* the origin has certainly not acted on the request */
    bool needs_http1;
};

struct stream_operations {
    void (*send_head)(struct stream *stream, const struct message *message); /* interim ones too */
    void (*send_data)(struct stream *stream, struct slice data);
    void (*send_end)(struct stream *stream, const struct fields *trailers);
    /* After true, the codec calls stream_on_drained() when it has room again. */
    bool (*is_congested)(struct stream *stream);
    /* The exchange will take body bytes again. */
    void (*resume)(struct stream *stream);
    /* The exchange lets go. A message that was not sent to its end must reach the peer as cut. */
    void (*release)(struct stream *stream);
};

/* What a codec tells the exchange. Codecs call these through the functions below. */
struct stream_events {
    void (*on_reply)(struct stream *origin, const struct message *reply);
    /* Whether the exchange takes the end of a body now. */
    bool (*is_relaying)(const struct stream *stream);
    /* Whether the exchange takes body bytes from this stream now. */
    bool (*wants_body)(struct stream *stream);
    /* Returns how many bytes it took. */
    size_t (*on_data)(struct stream *stream, struct slice data);
    void (*on_end)(struct stream *stream, const struct fields *trailers);
    void (*on_drained)(struct stream *stream);
    /* The client will send no more. It may be waiting for the reply, or gone. */
    void (*on_half_close)(struct stream *client);
    /* The reply is whole, and one side has called off the rest of the request's body. */
    void (*on_upload_stopped)(struct stream *stream);
    /* Another codec carries on for this one. The only call that a stream's operation may make. */
    void (*move)(struct stream *from, struct stream *to);
    /* `detail` is static text or NULL. */
    void (*on_failure)(struct stream *stream, enum reason reason, const char *detail);
};

static inline void stream_on_reply(struct stream *origin, const struct message *reply) {
    origin->events->on_reply(origin, reply);
}

static inline bool stream_is_relaying(const struct stream *stream) {
    return stream->events->is_relaying(stream);
}

static inline bool stream_wants_body(struct stream *stream) {
    return stream->events->wants_body(stream);
}

static inline size_t stream_on_data(struct stream *stream, struct slice data) {
    return stream->events->on_data(stream, data);
}

static inline void stream_on_end(struct stream *stream, const struct fields *trailers) {
    stream->events->on_end(stream, trailers);
}

static inline void stream_on_drained(struct stream *stream) {
    stream->events->on_drained(stream);
}

static inline void stream_on_half_close(struct stream *client) {
    client->events->on_half_close(client);
}

static inline void stream_on_upload_stopped(struct stream *stream) {
    stream->events->on_upload_stopped(stream);
}

static inline void stream_move(struct stream *from, struct stream *to) {
    from->events->move(from, to);
}

static inline void stream_on_failure(struct stream *stream, enum reason reason, const char *detail) {
    stream->events->on_failure(stream, reason, detail);
}
