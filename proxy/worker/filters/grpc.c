#include "proxy/worker/filters/grpc.h"

#include <arpa/inet.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    COMPRESSED = 1,
    INFLATE_SIZE = 32 * 1024,
    GZIP_OR_ZLIB_WINDOW = 32 + MAX_WBITS,
};

static const char *decode(const struct envelopes *envelopes, struct buffer *plain) {
    struct slice input = buffer_slice(&envelopes->compressed);
    z_stream inflater = {(const Bytef *)input.data, (uInt)input.length};
    memory_require(inflateInit2(&inflater, GZIP_OR_ZLIB_WINDOW) == Z_OK ? plain : NULL);
    buffer_append(plain, (struct slice){(const char *)envelopes->prefix, ENVELOPE_PREFIX_SIZE});
    int result = input.length ? Z_OK : Z_STREAM_END;
    while (result == Z_OK && inflater.total_out <= ENVELOPE_COMPRESSED_LIMIT) {
        inflater.next_out = (Bytef *)buffer_reserve(plain, INFLATE_SIZE);
        inflater.avail_out = INFLATE_SIZE;
        result = inflate(&inflater, Z_NO_FLUSH);
        buffer_commit(plain, INFLATE_SIZE - inflater.avail_out);
    }
    uint32_t length = htonl((uint32_t)inflater.total_out);
    bool is_whole = result == Z_STREAM_END && !inflater.avail_in;
    inflateEnd(&inflater);
    plain->memory[plain->start] &= ~COMPRESSED;
    memcpy(plain->memory + plain->start + 1, &length, sizeof length);
    return is_whole ? NULL : "a compressed gRPC message is over 4 MiB, or is neither gzip nor deflate";
}

static const char *gather(struct envelopes *envelopes, struct masker *masker, struct slice piece,
                          bool is_last, mask_sink *sink, void *context) {
    if (buffer_length(&envelopes->compressed) + piece.length + envelopes->message_left >
        ENVELOPE_COMPRESSED_LIMIT)
        return "a compressed gRPC message is over 4 MiB";
    buffer_append(&envelopes->compressed, piece);
    if (envelopes->message_left)
        return NULL;
    AUTO_BUFFER struct buffer plain = {0};
    const char *problem = decode(envelopes, &plain);
    buffer_free(&envelopes->compressed);
    if (!problem)
        masker_feed(masker, buffer_slice(&plain), is_last, sink, context);
    return problem;
}

const char *envelopes_feed(struct envelopes *envelopes, struct masker *masker, struct slice data,
                           size_t *taken, mask_sink *sink, void *context) {
    size_t start = 0;
    while (envelopes->prefix_length < ENVELOPE_PREFIX_SIZE && start < data.length) {
        uint8_t byte = envelopes->prefix[envelopes->prefix_length++] = (uint8_t)data.data[start++];
        envelopes->message_left = envelopes->prefix_length == 1 ? 0 : envelopes->message_left << 8 | byte;
    }
    bool has_prefix = envelopes->prefix_length == ENVELOPE_PREFIX_SIZE;
    struct slice piece = slice_first(slice_skip(data, start), envelopes->message_left);
    envelopes->message_left -= (uint32_t)piece.length;
    *taken = start + piece.length;

    /* The search runs on across messages while bytes are at hand, since the origin chose the lengths. */
    bool is_whole = has_prefix && !envelopes->message_left;
    bool is_last = is_whole && *taken == data.length;
    if (is_whole)
        envelopes->prefix_length = 0;
    if (envelopes->prefix[0] & COMPRESSED)
        return has_prefix ? gather(envelopes, masker, piece, is_last, sink, context) : NULL;
    masker_feed(masker, slice_first(data, *taken), is_last, sink, context);
    return NULL;
}
