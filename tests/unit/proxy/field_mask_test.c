#include "tests/unit/proxy/filtering.h"

Test(field_mask, only_the_fields_values_are_masked_however_the_text_is_split) {
    static const char *const pieces[][2] = {
        {"\"key\":\"abc\",", "\"key\":\"***\","},
        {"\"key\" :\n \"a\\\"b\\\\\",", "\"key\" :\n \"******\","},
        {"\"\"\"key\":\"a\"", "\"\"\"key\":\"*\""},
        {"\"other\":\"a\",", "\"other\":\"*\","},
        {"\"key\":null,\"a\":\"b\","},
        {"\"a\":\"key\",\"b\":[\"key\",\"c\"],"},
        {"\"monkey\":\"a\",\"keys\":\"b\","},
        {"\"a\":\"{\\\"key\\\":\\\"b\\\"}\","},
    };
    uint64_t seed = 5;
    for (int round = 0; round < 2000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_BUFFER struct buffer expected = {0};
        for (int i = 0; i < 6; i++) {
            const char *const *piece = pieces[random_below(&seed, COUNT_OF(pieces))];
            buffer_append(&text, slice_of(piece[0]));
            buffer_append(&expected, slice_of(piece[piece[1] != NULL]));
        }
        AUTO_FILTERED struct filtered reply;
        filtered_init(&reply);
        reply.chain.options.masked_fields = "other key";
        cr_assert_null(filter_chain_open(&reply.chain, &(struct message){.status = 200, .has_body = true}));
        cr_assert_null(filtered_write(&reply, buffer_slice(&text), &seed, 1 + (size_t)round % 40));
        cr_assert_null(filter_chain_end(&reply.chain));
        cr_assert_str_eq(buffer_string(&reply.shown), buffer_string(&expected));
    }
}
