#include "proxy/worker/mask/fields.h"
#include "tests/unit/support.h"

static void collect(void *out, struct slice text) {
    buffer_append(out, text);
}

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
        AUTO_BUFFER struct buffer out = {0};
        for (int i = 0; i < 6; i++) {
            const char *const *piece = pieces[random_below(&seed, COUNT_OF(pieces))];
            buffer_append(&text, slice_of(piece[0]));
            buffer_append(&expected, slice_of(piece[piece[1] != NULL]));
        }
        struct field_mask *mask = field_mask_new("other key", &(struct message){0});
        for (struct slice rest = buffer_slice(&text), piece; rest.length;
             rest = slice_skip(rest, piece.length)) {
            piece = slice_first(rest, 1 + random_below(&seed, 1 + (size_t)round % 40));
            field_mask_feed(mask, piece, collect, &out);
        }
        field_mask_free(mask);
        cr_assert_str_eq(buffer_string(&out), buffer_string(&expected));
    }
}
