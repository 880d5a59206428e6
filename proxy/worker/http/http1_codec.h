/* What the two HTTP/1 codecs, towards clients and towards origins, have in common. */
#pragma once

#include "proxy/common/http/http1_body.h"
#include "proxy/worker/http/stream.h"
#include "proxy/worker/io/connection.h"

struct http1_codec {
    struct stream stream;
    struct connection *connection;
    struct http1_body incoming;
    size_t scanned;
    enum http1_framing outgoing;
    bool is_sent; /* the outgoing message is whole */
    bool keeps_alive;
};

static inline struct http1_codec *http1_codec_of(struct stream *stream) {
    return CONTAINER_OF(stream, struct http1_codec, stream);
}

/* Writes the fields, the framing that the message needs and the blank line. */
void http1_finish_head(struct http1_codec *codec, const struct message *message, bool may_chunk);

/* Stream operations. */
void http1_send_data(struct stream *stream, struct slice data);
void http1_send_end(struct stream *stream, const struct fields *trailers);
bool http1_is_congested(struct stream *stream);
void http1_resume(struct stream *stream);

/* Passes what has come of the incoming body to the exchange, as far as that takes it. A malformed or
 * unfinished body fails the exchange for the given reason. */
void http1_relay_body(struct http1_codec *codec, enum reason if_malformed, enum reason if_cut);
