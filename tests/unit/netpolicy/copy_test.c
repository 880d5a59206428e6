#include "netpolicy/copy/encoding.h"
#include "netpolicy/copy/escape.h"
#include "netpolicy/copy/tree.h"

#include <criterion/criterion.h>

Test(copy, only_plain_text_reaches_the_terminal) {
    static const char *const pairs[][2] = {
        {"a\tb\nna\xc3\xafve \xf0\x9f\x99\x82", "a\tb\nna\xc3\xafve \xf0\x9f\x99\x82"},
        {"\x1b[2J\r\x7f", "\\x1b[2J\\x0d\\x7f"},
        {"\x9b \xc2\x9b", "\\x9b \\xc2\\x9b"},
        {"\xc0\x9b \xe0\x80\x9b", "\\xc0\\x9b \\xe0\\x80\\x9b"},
        {"\xe2\x80\x8f", "\\xe2\\x80\\x8f"},
        {"\xed\xa0\x80 \xe2\x82", "\\xed\\xa0\\x80 \\xe2\\x82"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        AUTO_BUFFER struct buffer out = {0};
        escape_append(&out, slice_of(pairs[i][0]), true);
        cr_expect_str_eq(buffer_string(&out), pairs[i][1]);
    }
}

Test(copy, paths_sort_as_a_walk_finds_them) {
    static const char *const paths[] = {"0", "1", "0/a", "0/a-b", "1/a", "0/a/z", "0/a-b/a", "0/a/z/a"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        for (size_t j = 0; j < COUNT_OF(paths); j++) {
            int order = tree_compare(paths[i], paths[j]);
            cr_expect((order < 0) == (i < j) && (order == 0) == (i == j), "%s and %s", paths[i], paths[j]);
        }
}

Test(copy, a_truncated_file_is_damaged) {
    AUTO_BUFFER struct buffer out = {0};
    encoding_put_number(&out, UINT64_MAX);
    encoding_put_text(&out, "text");
    for (size_t length = 0; length <= buffer_length(&out); length++) {
        struct decoder decoder = {slice_first(buffer_slice(&out), length)};
        encoding_take_number(&decoder);
        const char *text = encoding_take_text(&decoder);
        cr_expect_eq(decoder.is_damaged, length < buffer_length(&out));
        cr_expect_str_eq(text, decoder.is_damaged ? "" : "text");
    }
}
