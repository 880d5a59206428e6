/* HTTP/2 header blocks to and from messages. nghttp2 has checked each field, and their order (RFC 9113, 8).
 */
#pragma once

#include "base/buffer.h"
#include "proxy/common/http/message.h"

#include <nghttp2/nghttp2.h>

enum {
    HTTP2_OWN_LINE_LIMIT = 6 /* four pseudo-fields, te and content-length */
};

/* A header block that is still arriving. A zeroed block is empty. */
struct http2_block {
    struct buffer fields;
    size_t size;
    size_t count;
    bool is_too_large;
};

void http2_block_add(struct http2_block *block, struct slice name, struct slice value);
void http2_block_clear(struct http2_block *block);

/* The slices point into the block, or into `cookies`, which the caller frees. */
struct http2_head {
    struct message message;
    struct buffer cookies;
    struct field storage[FIELD_COUNT_LIMIT];
};

/* Leaves `has_body` to the caller. Returns a static description of the problem, or NULL. */
const char *http2_head_read(const struct http2_block *block, struct http2_head *head);

/* What nghttp2 takes. It points into the message. */
struct http2_lines {
    size_t count;
    char status[3];
    char length[20];
    nghttp2_nv items[FIELD_COUNT_LIMIT + FIELD_ADDED_LIMIT + HTTP2_OWN_LINE_LIMIT];
};

void http2_lines_for_request(struct http2_lines *lines, const struct message *request, bool has_tls);
void http2_lines_for_reply(struct http2_lines *lines, const struct message *reply);
void http2_lines_for_trailers(struct http2_lines *lines, const struct fields *trailers);
