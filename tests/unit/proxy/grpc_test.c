#include "tests/unit/proxy/filtering.h"

#include <zlib.h>

enum {
    PREFIX_SIZE = 5,
    COMPRESSED_LIMIT = 4 * 1024 * 1024,
};

static void append_message(struct buffer *wire, bool is_compressed, struct slice message) {
    buffer_append_byte(wire, (char)is_compressed);
    for (int shift = 24; shift >= 0; shift -= 8)
        buffer_append_byte(wire, (char)(message.length >> shift));
    buffer_append(wire, message);
}

static void append_compressed(struct buffer *wire, struct slice message) {
    uLongf size = compressBound(message.length);
    AUTO_FREE char *packed = memory_new(size);
    cr_assert_eq(compress((Bytef *)packed, &size, (const Bytef *)message.data, message.length), Z_OK);
    append_message(wire, true, (struct slice){packed, size});
}

static const char *feed(struct slice wire, uint64_t *seed, size_t piece_limit, struct buffer *shown) {
    struct field type = {SLICE("content-type"), SLICE("application/grpc"), FIELD_CONTENT_TYPE};
    AUTO_FILTERED struct filtered reply;
    filtered_init(&reply);
    cr_assert_null(filter_chain_open(
        &reply.chain, &(struct message){.status = 200, .fields = {&type, 1}, .has_body = true}));
    const char *problem = filtered_write(&reply, wire, seed, piece_limit);
    buffer_append(shown, buffer_slice(&reply.shown));
    return problem;
}

Test(grpc, a_whole_message_arrives_decoded_and_masked_at_any_split) {
    uint64_t seed = 12;
    for (int round = 0; round < 1000; round++) {
        AUTO_BUFFER struct buffer wire = {0};
        AUTO_BUFFER struct buffer expected = {0};
        AUTO_BUFFER struct buffer shown = {0};
        for (int count = 0; count < 3; count++) {
            AUTO_BUFFER struct buffer message = {0};
            AUTO_BUFFER struct buffer masked = {0};
            random_payload(&seed, round % 100 ? 20 : 20000, &message, &masked);
            append_message(&expected, false, buffer_slice(&masked));
            if (random_below(&seed, 2))
                append_compressed(&wire, buffer_slice(&message));
            else
                append_message(&wire, false, buffer_slice(&message));
        }
        cr_assert_null(feed(buffer_slice(&wire), &seed, 1 + (size_t)(round + 50) % 150, &shown));
        cr_assert(slice_equals(buffer_slice(&shown), buffer_slice(&expected)), "round %d", round);
    }
}

static void assert_refused(struct slice wire) {
    AUTO_BUFFER struct buffer shown = {0};
    cr_assert_not_null(feed(wire, &(uint64_t){13}, 1000, &shown));
    cr_assert_eq(buffer_length(&shown), 0);
}

Test(grpc, a_compressed_message_that_cannot_be_searched_is_refused) {
    assert_refused(SLICE("\1\0\0\0\5plain"));
    assert_refused(SLICE("\1\0\x40\0\1")); /* too large, which its prefix tells */

    AUTO_BUFFER struct buffer whole = {0};
    append_compressed(&whole, SLICE(SECRET));
    struct slice packed = slice_skip(buffer_slice(&whole), PREFIX_SIZE);
    for (size_t length = 1; length < packed.length; length++) {
        AUTO_BUFFER struct buffer cut = {0};
        append_message(&cut, true, slice_first(packed, length));
        assert_refused(buffer_slice(&cut));
    }

    AUTO_BUFFER struct buffer bomb = {0};
    AUTO_FREE char *zeros = memory_new(2 * COMPRESSED_LIMIT);
    append_compressed(&bomb, (struct slice){zeros, 2 * COMPRESSED_LIMIT});
    assert_refused(buffer_slice(&bomb));
}
