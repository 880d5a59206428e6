#include "proxy/worker/filters/range.h"
#include "tests/unit/proxy/filtering.h"

#include <zlib.h>

static void append_deflated(struct buffer *wire, struct slice text) {
    uLongf size = compressBound(text.length);
    cr_assert_eq(compress((Bytef *)buffer_reserve(wire, size), &size, (const Bytef *)text.data, text.length),
                 Z_OK);
    buffer_commit(wire, size);
}

static void open_deflated(struct filtered *reply) {
    struct field encoding = {SLICE("content-encoding"), SLICE("deflate"), FIELD_CONTENT_ENCODING};
    struct message head = {
        .status = 200, .fields = {&encoding, 1}, .has_body = true, .has_length = true, .length = 9};
    filtered_init(reply);
    cr_assert_null(filter_chain_open(&reply->chain, &head));
    cr_assert_not(head.has_length);
    cr_assert_not(filter_chain_keep_field(&reply->chain, &encoding));
}

Test(filter_chain, a_body_of_several_compressed_members_arrives_decoded_and_masked_at_any_split) {
    uint64_t seed = 15;
    for (int round = 0; round < 300; round++) {
        AUTO_BUFFER struct buffer plain = {0};
        AUTO_BUFFER struct buffer expected = {0};
        AUTO_BUFFER struct buffer wire = {0};
        random_payload(&seed, round % 30 ? 50 : 60000, &plain, &expected);
        size_t cut = random_below(&seed, buffer_length(&plain) + 1);
        append_deflated(&wire, slice_first(buffer_slice(&plain), cut));
        append_deflated(&wire, slice_skip(buffer_slice(&plain), cut));

        AUTO_FILTERED struct filtered reply;
        open_deflated(&reply);
        cr_assert_null(filtered_write(&reply, buffer_slice(&wire), &seed, round % 2 ? 7 : 100000));
        cr_assert_null(filter_chain_end(&reply.chain));
        cr_assert(slice_equals(buffer_slice(&reply.shown), buffer_slice(&expected)), "round %d", round);
    }
}

Test(filter_chain, one_write_inflates_only_a_piece) {
    enum {
        SIZE = 8 * 1024 * 1024
    };
    AUTO_FREE char *zeros = memory_new(SIZE);
    AUTO_BUFFER struct buffer wire = {0};
    append_deflated(&wire, (struct slice){zeros, SIZE});
    AUTO_FILTERED struct filtered reply;
    open_deflated(&reply);
    size_t taken = 0;
    cr_assert_null(filter_chain_write(&reply.chain, buffer_slice(&wire), true, &taken));
    cr_assert(taken > 0 && taken < buffer_length(&wire));
    cr_assert_eq(buffer_length(&reply.shown), 32 * 1024);
}

/* Ends a body with `text`, whose compressed form lacks its last `missing` bytes. */
static const char *end_deflated(const char *text, size_t missing, struct filtered *reply) {
    AUTO_BUFFER struct buffer wire = {0};
    append_deflated(&wire, slice_of(text));
    open_deflated(reply);
    cr_assert_null(filtered_write(reply, slice_first(buffer_slice(&wire), buffer_length(&wire) - missing),
                                  &(uint64_t){16}, 100));
    return filter_chain_end(&reply->chain);
}

Test(filter_chain, a_cut_body_does_not_release_what_the_mask_holds) {
    AUTO_FILTERED struct filtered whole;
    cr_assert_null(end_deflated("key: sk-1234567", 0, &whole));
    assert_slice(buffer_slice(&whole.shown), "key: sk-1234567");

    AUTO_FILTERED struct filtered cut;
    cr_assert_str_eq(end_deflated("key: sk-1234567", 1, &cut), "its compressed body ends early");
    assert_slice(buffer_slice(&cut.shown), "key: ");
}

Test(filter_chain, a_range_is_cut_after_the_mask) {
    struct field asked = {SLICE("range"), SLICE("bytes=2-8"), FIELD_RANGE};
    struct field sent = {SLICE("content-range"), SLICE("bytes 0-15/16"), FIELD_CONTENT_RANGE};
    struct message head = {
        .status = 206, .fields = {&sent, 1}, .has_body = true, .has_length = true, .length = 16};
    AUTO_FILTERED struct filtered reply;
    filtered_init(&reply);
    reply.chain.options.range =
        byte_range_new(&(struct message){.method = SLICE("GET"), .fields = {&asked, 1}}, strlen(SECRET));
    cr_assert_null(filter_chain_open(&reply.chain, &head));
    cr_assert_eq(head.length, 7);
    cr_assert(filter_chain_keep_field(&reply.chain, &sent));
    assert_slice(sent.value, "bytes 2-8/16");
    cr_assert_null(filtered_write(&reply, SLICE("key: " SECRET), &(uint64_t){17}, 3));
    cr_assert_null(filter_chain_end(&reply.chain));
    assert_slice(buffer_slice(&reply.shown), "y: ****");
}
