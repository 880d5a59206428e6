#include "base/json_writer.h"
#include "base/table.h"
#include "tests/unit/support.h"

Test(buffer, behaves_as_a_queue) {
    uint64_t seed = 2;
    size_t written = 0;
    size_t read = 0;
    AUTO_BUFFER struct buffer buffer = {0};
    for (int round = 0; round < 3000; round++) {
        for (size_t count = random_below(&seed, 700); count > 0; count--)
            buffer_append_byte(&buffer, (char)(written++ % 101));
        struct slice taken = slice_first(buffer_slice(&buffer), random_below(&seed, 720));
        for (size_t i = 0; i < taken.length; i++)
            if (taken.data[i] != (char)(read++ % 101))
                cr_assert_fail("wrong byte at %zu", read);
        buffer_consume(&buffer, taken.length);
    }
    cr_assert_eq(buffer_length(&buffer), written - read);
    cr_assert_lt(buffer.capacity, 100000);
}

Test(buffer, text_stays_text) {
    AUTO_BUFFER struct buffer out = {0};
    json_write_bytes(&(struct json_writer){&out}, SLICE("a\"\\\n\xff"));
    buffer_append_shell_word(&out, SLICE("it's $(x)"));
    buffer_append_percent_encoded(&out, SLICE("a/b \0"), "/");
    assert_slice(buffer_slice(&out), "\"a\\\"\\\\\\u000A\\u00FF\"'it'\\''s $(x)'a/b%20%00");
}

Test(table, agrees_with_an_array) {
    enum {
        KEY_COUNT = 300
    };
    static bool is_present[2][KEY_COUNT];
    uint64_t seed = 3;
    AUTO_TABLE struct table table = {0};
    for (int round = 0; round < 20000; round++) {
        bool *scope = is_present[random_below(&seed, 2)];
        size_t number = random_below(&seed, KEY_COUNT);
        AUTO_FREE char *key = memory_format("%0*zu", (int)(number % 20), number);
        if (table_get(&table, scope, slice_of(key)) != (scope[number] ? &scope[number] : NULL))
            cr_assert_fail("wrong value for %s", key);
        if (scope[number])
            table_remove(&table, scope, slice_of(key));
        else
            table_put(&table, scope, slice_of(key), &scope[number]);
        scope[number] = !scope[number];
    }
    cr_assert_gt(table.count, 0);
}

Test(slice, durations) {
    static const struct {
        const char *text;
        uint64_t milliseconds; /* 0: refused */
    } cases[] = {{"90", 90000},     {"500ms", 500},
                 {"5m", 300000},    {"1h30m", 5400000},
                 {"7D", 604800000}, {"5 m", 300000},
                 {"", 0},           {"m", 0},
                 {"1.5h", 0},       {"-1s", 0},
                 {"5min", 0},       {"1s1h", 0},
                 {"1h30", 0},       {"99999999999999999999d", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t milliseconds = 0;
        bool is_read = slice_to_milliseconds(slice_of(cases[i].text), &milliseconds);
        cr_assert_eq(is_read ? milliseconds : 0, cases[i].milliseconds, "%s", cases[i].text);
    }
}
