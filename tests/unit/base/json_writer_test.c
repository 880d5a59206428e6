#include "base/json_writer.h"
#include "base/utf8.h"
#include "tests/unit/support.h"

#include <jansson.h>

static void write_sample(struct json_writer *json) {
    json_begin_object(json);
    json_begin_array(JSON_KEY(json, "list"));
    json_write_number(json, UINT64_MAX);
    json_write_signed(json, INT64_MIN);
    json_begin_object(json);
    json_end_object(json);
    json_write_string(json, NULL);
    json_end_array(json);
    json_write_boolean(json_write_key(json, SLICE("a\"")), true);
    json_write_raw(json, SLICE("\"b\":1"));
    json_write_string(JSON_KEY(json, "c"), "");
    json_end_object(json);
}

Test(json_writer, places_commas_with_or_without_spaces) {
    AUTO_BUFFER struct buffer out = {0};
    write_sample(&(struct json_writer){&out});
    assert_slice(
        buffer_slice(&out),
        "{\"list\":[18446744073709551615,-9223372036854775808,{},null],\"a\\\"\":true,\"b\":1,\"c\":\"\"}");
    buffer_clear(&out);
    write_sample(&(struct json_writer){&out, .is_spaced = true});
    assert_slice(buffer_slice(&out), "{\"list\": [18446744073709551615, -9223372036854775808, {}, null], "
                                     "\"a\\\"\": true, \"b\":1, \"c\": \"\"}");
}

Test(json_writer, escapes_what_a_terminal_would_act_on) {
    AUTO_BUFFER struct buffer out = {0};
    struct json_writer json = {&out};
    json_write_text(&json, SLICE("\n\x1b\x7f\xc2\x9b\\\u00e9\xff"));
    json_write_bytes(&json, SLICE("\n\x7f\"\u00e9\xff"));
    assert_slice(buffer_slice(&out), "\"\\n\\u001B\\u007F\\u009B\\\\\u00e9\ufffd\","
                                     "\"\\u000A\\u007F\\\"\\u00C3\\u00A9\\u00FF\"");
}

static void append_random_bytes(uint64_t *seed, struct buffer *text) {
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
    for (size_t count = random_below(seed, 6); count; count--)
        if (random_below(seed, 4))
            buffer_append(text, random_choice(seed, pieces));
        else
            buffer_append_byte(text, (char)random_below(seed, 256));
}

static json_t *parse(struct buffer *text) {
    json_t *value = json_loads(buffer_string(text), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    cr_assert(value, "%s", buffer_string(text));
    return value;
}

Test(json_writer, text_is_valid_for_any_bytes_and_keeps_what_is_utf8) {
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_BUFFER struct buffer quoted = {0};
        append_random_bytes(&seed, &text);
        AUTO_FREE char *copy = exact_copy(buffer_slice(&text));
        struct slice bytes = {copy, buffer_length(&text)};
        json_write_text(&(struct json_writer){&quoted}, bytes);
        json_t *parsed = parse(&quoted);
        json_t *expected = json_stringn(bytes.data, bytes.length); /* NULL unless it is UTF-8 */
        cr_assert_eq(utf8_is_valid(bytes), expected != NULL);
        cr_assert(expected ? json_equal(parsed, expected) : strstr(buffer_string(&quoted), "\ufffd") != NULL);
        json_decref(parsed);
        json_decref(expected);
    }
}

Test(json_writer, each_byte_can_be_read_back_as_one_character) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        AUTO_BUFFER struct buffer quoted = {0};
        json_write_bytes(&(struct json_writer){&quoted}, (struct slice){&(char){(char)byte}, 1});
        json_t *parsed = parse(&quoted);
        char expected[UTF8_SIZE_LIMIT];
        cr_assert(slice_equals((struct slice){json_string_value(parsed), json_string_length(parsed)},
                               (struct slice){expected, utf8_encode(byte, expected)}));
        json_decref(parsed);
    }
}

/* Writes a random value, and returns the same value as jansson holds it. */
static json_t *write_random(uint64_t *seed, struct json_writer *json, size_t depth) {
    int64_t number = (int64_t)random_below(seed, 2000) - 1000;
    AUTO_FREE char *text = memory_format("\"%d\\", (int)number);
    json_t *value = NULL;
    switch (random_below(seed, depth ? 7 : 4)) {
    case 0:
        json_write_signed(json, number);
        return json_integer(number);
    case 1:
        json_write_string(json, text);
        return json_string(text);
    case 2:
        json_write_boolean(json, number > 0);
        return json_boolean(number > 0);
    case 3:
        json_write_null(json);
        return json_null();
    case 4:
        value = json_array();
        json_begin_array(json);
        for (size_t count = random_below(seed, 4); count; count--)
            json_array_append_new(value, write_random(seed, json, depth - 1));
        json_end_array(json);
        return value;
    default:
        value = json_object();
        json_begin_object(json);
        for (size_t count = random_below(seed, 4); count; count--) {
            text[1] = (char)('a' + count);
            json_object_set_new(value, text,
                                write_random(seed, json_write_key(json, slice_of(text)), depth - 1));
        }
        json_end_object(json);
        return value;
    }
}

Test(json_writer, writes_any_tree_as_jansson_does) {
    uint64_t seed = 2;
    for (int round = 0; round < 5000; round++) {
        AUTO_BUFFER struct buffer out = {0};
        bool is_spaced = round % 2;
        json_t *value = write_random(&seed, &(struct json_writer){&out, is_spaced}, 5);
        AUTO_FREE char *expected = json_dumps(value, JSON_ENCODE_ANY | (is_spaced ? 0 : JSON_COMPACT));
        assert_slice(buffer_slice(&out), expected);
        json_decref(value);
    }
}
