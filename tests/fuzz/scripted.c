#include "tests/fuzz/scripted.h"

#include "proxy/common/http/http1_head.h"

#include <nghttp2/nghttp2.h>

enum {
    FRAME_LIMIT = 16384,
    REPEAT_LIMIT = 300,
    BLOCK_LIMIT = 80 * 1024,
    FILE_SIZE = 20000,
    HPACK_LENGTH_PREFIX = 127,
};

static void append_frame(struct buffer *out, int type, int flags, int stream, struct slice payload) {
    char header[] = {
        0, (char)(payload.length >> 8), (char)payload.length, (char)type, (char)flags, 0, 0, 0, (char)stream};
    buffer_append(out, (struct slice){header, sizeof header});
    buffer_append(out, payload);
}

/* RFC 7541, 5.1 and 5.2. */
static void append_string(struct buffer *out, struct slice text) {
    size_t rest = text.length;
    if (rest >= HPACK_LENGTH_PREFIX) {
        buffer_append_byte(out, HPACK_LENGTH_PREFIX);
        for (rest -= HPACK_LENGTH_PREFIX; rest >= 128; rest /= 128)
            buffer_append_byte(out, (char)(128 + rest % 128));
    }
    buffer_append_byte(out, (char)rest);
    buffer_append(out, text);
}

static void append_head(struct buffer *out, int flags, int stream, struct slice lines) {
    AUTO_BUFFER struct buffer block = {0};
    struct slice name = {0};
    struct slice value = {0};
    while (lines.length) {
        struct slice line = slice_take_until(&lines, '\n');
        uint64_t count = 1;
        if (!slice_take_prefix_any_case(&line, SLICE("*")) || !slice_to_number(line, REPEAT_LIMIT, &count)) {
            name = slice_take_until(&line, ' ');
            value = line;
        }
        while (count-- && buffer_length(&block) < BLOCK_LIMIT) {
            buffer_append_byte(&block, 0);
            append_string(&block, name);
            append_string(&block, value);
        }
    }
    struct slice rest = buffer_slice(&block);
    int type = NGHTTP2_HEADERS;
    do {
        struct slice piece = slice_first(rest, FRAME_LIMIT);
        rest = slice_skip(rest, piece.length);
        append_frame(out, type, flags | (rest.length ? 0 : NGHTTP2_FLAG_END_HEADERS), stream, piece);
        type = NGHTTP2_CONTINUATION;
        flags = 0;
    } while (rest.length);
}

void scripted_frames(struct slice text, bool is_client, struct buffer *out) {
    if (text.length && text.data[0] == 's') {
        buffer_append(out, is_client ? SLICE(NGHTTP2_CLIENT_MAGIC) : SLICE(""));
        append_frame(out, NGHTTP2_SETTINGS, 0, 0, slice_first(slice_skip(text, 1), FRAME_LIMIT));
        append_frame(out, NGHTTP2_SETTINGS, NGHTTP2_FLAG_ACK, 0, SLICE(""));
    } else if (text.length >= 2) {
        int flags = text.data[0] == ascii_lower(text.data[0]) ? 0 : NGHTTP2_FLAG_END_STREAM;
        int stream = text.data[1] & 15;
        if (ascii_lower(text.data[0]) == 'h')
            append_head(out, flags, stream, slice_skip(text, 2));
        else
            append_frame(out, NGHTTP2_DATA, flags, stream, slice_first(slice_skip(text, 2), FRAME_LIMIT));
    }
}

void scripted_file(struct slice request, struct slice secret, size_t most, struct buffer *out) {
    struct http1_head head;
    size_t size = http1_measure_head(request, &(size_t){0});
    if (!size || http1_parse_request(slice_first(request, size), &head))
        return;
    char file[FILE_SIZE];
    memset(file, '.', sizeof file);
    for (size_t i = 0; i <= 2; i++)
        memcpy(file + (FILE_SIZE - secret.length) / 2 * i, secret.data, secret.length);

    /* It is lax about the unit, as some servers are. */
    const struct field *field = fields_find_named(&head.message.fields, SLICE("range"), NULL);
    struct slice text = field ? field->value : SLICE("");
    if (slice_has(text, '='))
        slice_take_until(&text, '=');
    uint64_t first = 0;
    uint64_t last = FILE_SIZE;
    bool has_first = slice_to_number(slice_take_until(&text, '-'), UINT64_MAX, &first);
    bool has_last = slice_to_number(text, FILE_SIZE, &last);
    first = has_first ? first : has_last ? FILE_SIZE - last : 0;
    last = has_first && has_last ? last : FILE_SIZE;
    if (!field || first > last || first >= FILE_SIZE || !most) {
        buffer_append_format(out, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%.*s", FILE_SIZE, FILE_SIZE,
                             file);
        return;
    }
    struct slice part =
        slice_first(slice_first(slice_skip((struct slice){file, FILE_SIZE}, first), last - first + 1), most);
    buffer_append_format(
        out, "HTTP/1.1 206 Part\r\nContent-Range: bytes %zu-%zu/%d\r\nContent-Length: %zu\r\n\r\n%.*s",
        (size_t)first, (size_t)first + part.length - 1, FILE_SIZE, part.length, SLICE_ARGS(part));
}
