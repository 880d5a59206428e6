/* Reads an HTTP/1 body out of a buffer, in whatever pieces it arrives. */
#pragma once

#include "base/buffer.h"
#include "proxy/common/http/http1_head.h"

struct http1_body {
    enum {
        BODY_DONE,
        BODY_SIZED,
        BODY_UNTIL_CLOSE,
        BODY_CHUNK_SIZE,
        BODY_CHUNK_DATA,
        BODY_CHUNK_END,
        BODY_TRAILERS,
    } state;
    uint64_t remaining;
    size_t scanned;
};

struct body_step {
    enum {
        STEP_WAIT,
        STEP_DATA, /* pass what was used of `data` to http1_body_consume() */
        STEP_END,
        STEP_MALFORMED,
    } kind;
    struct slice data;
    const char *problem;
};

void http1_body_start(struct http1_body *body, const struct http1_head *head);
/* `has_input_ended` means that the peer closed in good order. At STEP_END, `trailers` has the fields. */
struct body_step http1_body_next(struct http1_body *body, struct buffer *input, bool has_input_ended,
                                 struct http1_head *trailers);
/* Whether all of the body's bytes are consumed, so that at most STEP_END is left. */
bool http1_body_is_spent(const struct http1_body *body);
void http1_body_consume(struct http1_body *body, struct buffer *input, size_t count);
