#include "tests/unit/support.h"

#include <inttypes.h>
#include <jansson.h>

Test(json_text, is_valid_for_any_bytes_and_keeps_what_is_utf8) {
    static const struct slice pieces[] = {SLICE_INIT("a"),
                                          SLICE_INIT("\""),
                                          SLICE_INIT("\\"),
                                          SLICE_INIT("\n"),
                                          SLICE_INIT("\0"),
                                          SLICE_INIT("\x7f"),
                                          SLICE_INIT("\xc2\x9b"),
                                          SLICE_INIT("\u20ac"),
                                          SLICE_INIT("\U0010ffff"),
                                          SLICE_INIT("\xc0\x80"),
                                          SLICE_INIT("\xed\xa0\x80"),
                                          SLICE_INIT("\xf4\x90\x80\x80"),
                                          SLICE_INIT("\xe0\x9f\xbf"),
                                          SLICE_INIT("\xe2\x82")};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_BUFFER struct buffer quoted = {0};
        for (size_t count = random_below(&seed, 6); count; count--)
            if (random_below(&seed, 4))
                buffer_append(&text, random_choice(&seed, pieces));
            else
                buffer_append_byte(&text, (char)random_below(&seed, 256));
        AUTO_FREE char *copy = exact_copy(buffer_slice(&text));
        buffer_append_json_text(&quoted, (struct slice){copy, buffer_length(&text)});
        json_t *parsed = json_loadb(buffer_slice(&quoted).data, buffer_length(&quoted),
                                    JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        json_t *expected = json_stringn(copy, buffer_length(&text)); /* NULL unless it is UTF-8 */
        cr_assert(parsed, "%s", buffer_string(&quoted));
        cr_assert(expected ? json_equal(parsed, expected) : strstr(buffer_string(&quoted), "\ufffd") != NULL);
        json_decref(parsed);
        json_decref(expected);
    }
}

Test(sizes, every_unit_is_a_power_of_1024) {
    static const char *const units[][3] = {
        {"", "b", " B"}, {"k", "KB", " KiB"}, {"M", "mb", "MiB"}, {"G", "gB", " GiB"}, {"t", "TB", "TiB"}};
    uint64_t seed = 1;
    uint64_t bytes = 0;
    for (int round = 0; round < 5000; round++) {
        size_t power = random_below(&seed, COUNT_OF(units));
        uint64_t quarters = random_below(&seed, 40000);
        AUTO_FREE char *text = memory_format("%" PRIu64 ".%02" PRIu64 "%s", quarters / 4, quarters % 4 * 25,
                                             random_choice(&seed, units[power]));
        cr_assert(slice_to_bytes(slice_of(text), &bytes) && bytes == (quarters << 10 * power) / 4, "%s",
                  text);
    }
    static const char *const wrong[] = {
        "", "G", "-1", "1x", "1GG", "1 2", "1e3", "99999999T", "18446744073709551616"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        cr_assert_not(slice_to_bytes(slice_of(wrong[i]), &bytes), "%s", wrong[i]);
}
