/* Finds the messages in a gRPC body. A message may end in any byte, so only its length tells the mask that it
 * is whole and must not be held back. A compressed message goes on decoded, so that it can be searched. */
#include "proxy/worker/filters/inflate.h"
#include "proxy/worker/filters/openers.h"

#include <arpa/inet.h>
#include <stdlib.h>

enum {
    PREFIX_SIZE = 5, /* a byte of flags, and the length */
    COMPRESSED = 1,
    COMPRESSED_LIMIT = 4 * 1024 * 1024, /* before and after decoding; gRPC's own default */
};

struct grpc {
    struct filter filter;
    uint8_t prefix[PREFIX_SIZE];
    uint8_t prefix_length;
    uint32_t message_left;
    struct buffer compressed;
};

static const char *decode(const struct grpc *grpc, struct buffer *plain) {
    struct slice input = buffer_slice(&grpc->compressed);
    z_stream inflater = {.next_in = (const Bytef *)input.data, .avail_in = (uInt)input.length};
    inflate_start(&inflater);
    buffer_append(plain, (struct slice){(const char *)grpc->prefix, PREFIX_SIZE});
    int result = input.length ? Z_OK : Z_STREAM_END;
    while (result == Z_OK && inflater.total_out <= COMPRESSED_LIMIT) {
        inflater.next_out = (Bytef *)buffer_reserve(plain, INFLATE_PIECE_SIZE);
        inflater.avail_out = INFLATE_PIECE_SIZE;
        result = inflate(&inflater, Z_NO_FLUSH);
        buffer_commit(plain, INFLATE_PIECE_SIZE - inflater.avail_out);
    }
    uint32_t length = htonl((uint32_t)inflater.total_out);
    bool is_whole = result == Z_STREAM_END && !inflater.avail_in;
    inflateEnd(&inflater);
    plain->memory[plain->start] &= ~COMPRESSED;
    memcpy(plain->memory + plain->start + 1, &length, sizeof length);
    return is_whole ? NULL : "a compressed gRPC message is over 4 MiB, or is neither gzip nor deflate";
}

static void gather(struct grpc *grpc, struct slice piece, bool ends_message) {
    if (buffer_length(&grpc->compressed) + piece.length + grpc->message_left > COMPRESSED_LIMIT) {
        filter_fail(&grpc->filter, "a compressed gRPC message is over 4 MiB");
        return;
    }
    buffer_append(&grpc->compressed, piece);
    if (grpc->message_left)
        return;
    AUTO_BUFFER struct buffer plain = {0};
    filter_fail(&grpc->filter, decode(grpc, &plain));
    buffer_free(&grpc->compressed);
    filter_pass(&grpc->filter, buffer_slice(&plain), ends_message);
}

/* Takes up to the end of one message. */
static size_t read_message(struct filter *filter, struct slice data, bool unused) {
    struct grpc *grpc = (struct grpc *)filter;
    size_t start = 0;
    while (grpc->prefix_length < PREFIX_SIZE && start < data.length) {
        uint8_t byte = grpc->prefix[grpc->prefix_length++] = (uint8_t)data.data[start++];
        grpc->message_left = grpc->prefix_length == 1 ? 0 : grpc->message_left << 8 | byte;
    }
    bool has_prefix = grpc->prefix_length == PREFIX_SIZE;
    struct slice piece = slice_first(slice_skip(data, start), grpc->message_left);
    grpc->message_left -= (uint32_t)piece.length;
    size_t taken = start + piece.length;

    /* The origin chose the lengths, so a secret could span messages. While more bytes are at hand, the search
     * therefore runs on into the next one. */
    bool is_whole = has_prefix && !grpc->message_left;
    bool ends_message = is_whole && taken == data.length;
    if (is_whole)
        grpc->prefix_length = 0;
    if (!(grpc->prefix[0] & COMPRESSED))
        filter_pass(filter, slice_first(data, taken), ends_message);
    else if (has_prefix)
        gather(grpc, piece, ends_message);
    share_hold(filter->chain->share, buffer_length(&grpc->compressed));
    return taken;
}

static const char *check_end(const struct filter *filter) {
    return ((const struct grpc *)filter)->prefix_length ? "its last gRPC message ends early" : NULL;
}

static void free_grpc(struct filter *filter) {
    buffer_free(&((struct grpc *)filter)->compressed);
    free(filter);
}

const char *grpc_filter_open(struct filter_chain *chain, struct message *head) {
    static const struct filter_type type = {.write = read_message, .check_end = check_end, .free = free_grpc};
    if (chain->options.is_guarded && head->has_body && !head->opens_tunnel && message_is_grpc(head)) {
        filter_new(chain, &type, sizeof(struct grpc));
        chain->rewrites_body = true;
    }
    return NULL;
}
