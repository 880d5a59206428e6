#include "tests/fuzz/received.h"

#include "proxy/common/http/http1_body.h"
#include "proxy/worker/ingress/socks_message.h"

#include <nghttp2/nghttp2.h>

enum {
    FRAME_HEADER_SIZE = 9,
    STREAM_LIMIT = 16,
    SOCKS_ANSWERS_SIZE = 12,
};

static void decode_fields(nghttp2_hd_inflater *inflater, struct slice block, bool is_last,
                          struct buffer *plain) {
    for (int flags = NGHTTP2_HD_INFLATE_EMIT; flags & NGHTTP2_HD_INFLATE_EMIT;) {
        nghttp2_nv field;
        ssize_t used = nghttp2_hd_inflate_hd2(inflater, &field, &flags, (const uint8_t *)block.data,
                                              block.length, is_last);
        if (used < 0)
            return;
        block = slice_skip(block, (size_t)used);
        if (flags & NGHTTP2_HD_INFLATE_EMIT)
            buffer_append_format(plain, "\n%.*s: %.*s\n", (int)field.namelen, (const char *)field.name,
                                 (int)field.valuelen, (const char *)field.value);
        if (flags & NGHTTP2_HD_INFLATE_FINAL)
            nghttp2_hd_inflate_end_headers(inflater);
    }
}

static void decode_frames(struct slice bytes, struct buffer *plain) {
    nghttp2_hd_inflater *inflater = NULL;
    nghttp2_hd_inflate_new(&inflater);
    struct buffer streams[STREAM_LIMIT] = {0};
    while (bytes.length >= FRAME_HEADER_SIZE) {
        const uint8_t *header = (const uint8_t *)bytes.data;
        bytes = slice_skip(bytes, FRAME_HEADER_SIZE);
        struct slice payload = slice_first(bytes, (size_t)(header[0] << 16 | header[1] << 8 | header[2]));
        bytes = slice_skip(bytes, payload.length);
        if (header[3] == NGHTTP2_DATA && header[8] < STREAM_LIMIT)
            buffer_append(&streams[header[8]], payload);
        else if (header[3] == NGHTTP2_HEADERS || header[3] == NGHTTP2_CONTINUATION)
            decode_fields(inflater, payload, header[4] & NGHTTP2_FLAG_END_HEADERS, plain);
    }
    for (size_t i = 0; i < STREAM_LIMIT; i++) {
        buffer_append_byte(plain, '\n');
        buffer_append(plain, buffer_slice(&streams[i]));
        buffer_free(&streams[i]);
    }
    nghttp2_hd_inflate_del(inflater);
}

/* A head that gives no length and does not close the connection answers CONNECT. */
static bool decode_reply(struct buffer *input, struct buffer *plain) {
    struct http1_head head;
    size_t size = http1_measure_head(buffer_slice(input), &(size_t){0});
    if (!size || http1_parse_reply(slice_first(buffer_slice(input), size), false, &head))
        return false;
    bool says_close =
        memmem(buffer_slice(input).data, size, "Connection: close", strlen("Connection: close"));
    buffer_consume(input, size);
    if (head.framing == FRAMING_UNTIL_CLOSE && !says_close)
        return true;
    struct http1_body body;
    http1_body_start(&body, &head);
    buffer_append_byte(plain, '\n');
    for (struct body_step step; (step = http1_body_next(&body, input, true, &head)).kind == STEP_DATA;) {
        buffer_append(plain, step.data);
        http1_body_consume(&body, input, step.data.length);
    }
    return true;
}

void received_decode(struct slice bytes, struct buffer *plain) {
    buffer_append(plain, bytes);
    if (bytes.length >= SOCKS_ANSWERS_SIZE && bytes.data[0] == SOCKS_VERSION)
        bytes = slice_skip(bytes, SOCKS_ANSWERS_SIZE);
    slice_take_prefix_any_case(&bytes, SLICE(NGHTTP2_CLIENT_MAGIC));
    AUTO_BUFFER struct buffer input = {0};
    buffer_append(&input, bytes);
    while (decode_reply(&input, plain))
        continue;
    decode_frames(buffer_slice(&input), plain);
}
