#include "base/json_reader.h"
#include "base/json_slice.h"
#include "tests/unit/support.h"

#include <inttypes.h>
#include <jansson.h>

/* One line for each whole token, and then the problem. With a seed, the text arrives in small pieces. */
static struct buffer transcribe(struct json_reader reader, struct slice text, uint64_t *seed) {
    struct buffer out = {0};
    AUTO_BUFFER struct buffer gathered = {0};
    for (bool is_last = false; !is_last && !reader.problem;) {
        struct slice piece = slice_first(text, seed ? random_below(seed, 5) : text.length);
        AUTO_FREE char *copy = exact_copy(piece);
        is_last = seed ? !text.length : true;
        text = slice_skip(text, piece.length);
        piece.data = copy;
        for (struct json_token token; json_reader_next(&reader, &piece, is_last, &token);) {
            buffer_append(&gathered, token.text);
            if (token.is_partial)
                continue;
            buffer_append_format(&out, "%c%zu %" PRIu64 "-%" PRIu64 " ", "{}[]ksntf0"[token.kind],
                                 token.depth, token.start, token.end);
            buffer_append(&out, buffer_slice(&gathered));
            buffer_append_byte(&out, '\n');
            buffer_clear(&gathered);
        }
    }
    buffer_append(&out, slice_of(reader.problem));
    json_reader_free(&reader);
    return out;
}

static void expect_tokens(struct json_reader reader, const char *text, const char *expected) {
    AUTO_BUFFER struct buffer tokens = transcribe(reader, slice_of(text), NULL);
    assert_slice(buffer_slice(&tokens), expected);
}

Test(json_reader, tells_each_tokens_depth_place_and_text) {
    const char *text = " {\"a\\n\": [-1.5e3, true, \"\\ud83d\\ude00\u00e9\"], \"\":null} ";
    expect_tokens(
        (struct json_reader){.depth_limit = 2}, text,
        "{0 1-2 \nk1 2-7 a\n\n[1 9-10 \nn2 10-16 -1.5e3\nt2 18-22 \ns2 24-40 \U0001f600\u00e9\n]1 40-41 \n"
        "k1 43-45 \n01 46-50 \n}0 50-51 \n");
    expect_tokens((struct json_reader){.depth_limit = 1}, text,
                  "{0 1-2 \nk1 2-7 a\n\nit is nested too deeply");
}

Test(json_reader, takes_only_json) {
    const char *good[] = {
        "0", " -0.5E+10 ", "[[],{}]", "{\"\":{\"a\":[true,false,null]}}", "\"\\u0000\\/\"", "1e999"};
    const char *bad[] = {"",           "01",        "1.",  "-",    "1e",      "[1,]",      "[,1]",
                         "[1 2]",      "[1}",       "[[]", "[]]",  "{1:2}",   "{\"a\"}",   "{\"a\":}",
                         "{\"a\":1,}", "[\"a\":1]", "NaN", "True", "\"\\x\"", "\"\\u12\"", "\"\n\"",
                         "{} {}",      "1,2",       "nul", "\f1",  "\ufeff1", "+1",        "1e1e1"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        cr_expect(json_slice_check(slice_of(good[i]), 0).length, "%s", good[i]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_expect(!json_slice_check(slice_of(bad[i]), JSON_LONE_SURROGATES | JSON_ANY_BYTES).length, "%s",
                  bad[i]);
}

Test(json_reader, accepts_flawed_strings_only_when_told_to) {
    const char *halves = "\"\\ud800\\ud800\\n\\udc00\\ud800a\\ud800\"";
    expect_tokens((struct json_reader){.leniency = JSON_ANY_BYTES}, halves,
                  "a string has half of a surrogate pair");
    expect_tokens((struct json_reader){.leniency = JSON_LONE_SURROGATES}, halves,
                  "s0 0-35 \ufffd\ufffd\n\ufffd\ufffda\ufffd\n");
    expect_tokens((struct json_reader){.leniency = JSON_LONE_SURROGATES}, "\"\xc0\x80\"",
                  "a string is not UTF-8");
    expect_tokens((struct json_reader){.leniency = JSON_ANY_BYTES}, "\"\xc0\x80\"", "s0 0-4 \xc0\x80\n");
}

Test(json_reader, hands_on_a_long_string_as_it_arrives) {
    struct json_reader reader = {0};
    struct json_token token;
    cr_assert_not(json_reader_next(&reader, &SLICE("\""), false, &token));
    for (int i = 0; i < 1000; i++) {
        const char *text = "some text";
        struct slice piece = slice_of(text);
        cr_assert(json_reader_next(&reader, &piece, false, &token));
        cr_assert(token.is_partial && token.text.data == text && token.text.length == strlen(text));
    }
    cr_assert(json_reader_next(&reader, &SLICE("\""), true, &token));
    cr_assert(!token.is_partial && token.start == 0 && token.end == 9002);
}

Test(json_reader, pairs_brackets_at_any_depth) {
    uint64_t seed = 1;
    for (size_t depth = 1; depth < 300; depth++) {
        AUTO_BUFFER struct buffer text = {0};
        char closers[300];
        for (size_t i = 1; i <= depth; i++) {
            closers[depth - i] = random_below(&seed, 2) ? '}' : ']';
            buffer_append(&text, closers[depth - i] == '}' ? SLICE("{\"a\":[],\"b\":") : SLICE("[{},"));
        }
        buffer_append_byte(&text, '0');
        buffer_append(&text, (struct slice){closers, depth});
        cr_assert(json_slice_check(buffer_slice(&text), 0).length);
        text.memory[text.end - 1 - random_below(&seed, depth)] ^= '}' ^ ']';
        cr_assert_not(json_slice_check(buffer_slice(&text), 0).length);
    }
}

static void append_string(uint64_t *seed, struct buffer *out) {
    static const char *const parts[] = {"a",      "eight or more", "\\\"",           "\\\\",
                                        "\\t",    "\\u00e9",       "\\uD83D\\ude00", "\u00e9",
                                        "\u20ac", "\U0010ffff",    "\x7f",           "]"};
    buffer_append_byte(out, '"');
    for (size_t count = random_below(seed, 4); count; count--)
        buffer_append(out, slice_of(random_choice(seed, parts)));
    buffer_append_byte(out, '"');
}

static void append_value(uint64_t *seed, struct buffer *out, size_t depth) {
    static const char *const scalars[] = {"0", "-12", "3.50", "1e2", "-0.1E-2", "true", " false", "null\r\n"};
    size_t choice = random_below(seed, depth ? 5 : 2);
    if (choice == 0) {
        buffer_append(out, slice_of(random_choice(seed, scalars)));
    } else if (choice == 1) {
        append_string(seed, out);
    } else {
        bool is_object = choice > 2;
        buffer_append_byte(out, is_object ? '{' : '[');
        for (size_t count = random_below(seed, 4); count; count--) {
            if (is_object) {
                append_string(seed, out);
                buffer_append_byte(out, ':');
            }
            append_value(seed, out, depth - 1);
            buffer_append(out, count > 1 ? SLICE(", ") : SLICE(""));
        }
        buffer_append_byte(out, is_object ? '}' : ']');
    }
}

/* JSON, in which one byte is often changed or the end cut off. */
static struct buffer random_text(uint64_t *seed) {
    static const char bytes[] = "{}[]:,\"\\u0189dD.eE+- \t\x1f\x80\xbf\xc0\xe0\xed\xf4\xff";
    struct buffer text = {0};
    append_value(seed, &text, 3);
    size_t at = random_below(seed, buffer_length(&text));
    if (random_below(seed, 2))
        text.memory[at] = bytes[random_below(seed, sizeof bytes - 1)];
    else if (!random_below(seed, 8))
        text.end = at;
    return text;
}

Test(json_reader, gives_the_same_tokens_for_any_split) {
    uint64_t seed = 2;
    for (unsigned round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer text = random_text(&seed);
        struct json_reader reader = {.depth_limit = 8, .leniency = round % 4, .skips_text = round % 5 == 0};
        AUTO_BUFFER struct buffer whole = transcribe(reader, buffer_slice(&text), NULL);
        AUTO_BUFFER struct buffer split = transcribe(reader, buffer_slice(&text), &seed);
        cr_assert(slice_equals(buffer_slice(&whole), buffer_slice(&split)), "%s", buffer_string(&text));
    }
}

static json_t *parse(struct slice text, json_error_t *error) {
    return json_loadb(text.data, text.length, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, error);
}

/* Builds the tree from cursors and decoded strings. Only numbers and literals are left to jansson. */
static json_t *rebuild(struct slice value) {
    AUTO_BUFFER struct buffer storage = {0};
    struct slice text = json_slice_text(value, &storage);
    if (text.data)
        return json_stringn(text.data, text.length);
    if (!json_slice_starts(value, '{') && !json_slice_starts(value, '['))
        return json_slice_starts(value, '"') ? NULL : parse(value, NULL);
    json_t *tree = json_slice_starts(value, '{') ? json_object() : json_array();
    for (struct json_cursor item = {.rest = value}; json_cursor_next_item(&item);)
        json_array_append_new(tree, rebuild(item.value));
    for (struct json_cursor member = {.rest = value}; json_cursor_next_member(&member);) {
        text = json_slice_text(member.key, &storage);
        json_object_setn_new(tree, text.data, text.length, rebuild(member.value));
    }
    return tree;
}

Test(json_reader, agrees_with_jansson_on_what_is_valid_and_what_it_says) {
    uint64_t seed = 3;
    size_t counts[2] = {0};
    for (int round = 0; round < 30000; round++) {
        AUTO_BUFFER struct buffer text = random_text(&seed);
        json_error_t error;
        json_t *expected = parse(buffer_slice(&text), &error);
        if (!expected && json_error_code(&error) == json_error_numeric_overflow)
            continue;
        struct slice value = json_slice_check(buffer_slice(&text), 0);
        cr_assert_eq(value.length > 0, expected != NULL, "%s", buffer_string(&text));
        json_t *actual = expected ? rebuild(value) : NULL;
        cr_assert(!expected || json_equal(actual, expected), "%s", buffer_string(&text));
        counts[expected != NULL]++;
        json_decref(actual);
        json_decref(expected);
    }
    cr_assert(counts[false] > 5000 && counts[true] > 5000);
}

Test(json_slice, has_no_text_for_a_string_that_readers_differ_on) {
    AUTO_BUFFER struct buffer storage = {0};
    assert_slice(json_slice_text(SLICE("\"a\\u0001\""), &storage), "a\1");
    cr_expect_null(json_slice_text(SLICE("\"a\\u0000\""), &storage).data);
    cr_expect_null(json_slice_text(SLICE("\"a\\ud800\""), &storage).data);
    cr_expect_null(json_slice_text(SLICE("1"), &storage).data);
}

static bool is_one(const void *context, struct slice scalar) {
    return slice_equals(scalar, SLICE("1")) || slice_equals(scalar, SLICE("\"1\""));
}

Test(json_slice, checks_every_scalar_in_nested_arrays) {
    cr_expect(json_slice_every_scalar(SLICE("1"), is_one, NULL));
    cr_expect(json_slice_every_scalar(SLICE("[1 , [[], \"1\"]]"), is_one, NULL));
    cr_expect_not(json_slice_every_scalar(SLICE("[1, [[], 12]]"), is_one, NULL));
    cr_expect_not(json_slice_every_scalar(SLICE("[1, {}]"), is_one, NULL));
}

Test(json_reader, a_long_string_ends_or_fails_at_the_same_place_when_its_text_is_skipped) {
    static const char *const usual[] = {"a",    "some words", "n",       "\\n", "\\t",
                                        "\\\"", "\\\\",       "\\u00e9", "é",   "\\/"};
    static const char *const rare[] = {"\"", "\\", "\n", "\xff", "\\ud83d", "\\ude00", "\\x"};
    size_t sound = 0;
    for (uint64_t round = 0, seed = 1; round < 5000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        struct json_reader readers[2] = {{.skips_text = false}, {.skips_text = true}};
        buffer_append_byte(&text, '"');
        for (size_t count = random_below(&seed, 60); count--;)
            buffer_append(&text, slice_of(random_below(&seed, 50) ? random_choice(&seed, usual)
                                                                  : random_choice(&seed, rare)));
        buffer_append_byte(&text, '"');
        for (size_t i = 0; i < COUNT_OF(readers); i++)
            for (struct slice rest = buffer_slice(&text); rest.length;) {
                struct slice piece = slice_first(rest, 1 + random_below(&seed, 200));
                AUTO_FREE char *copy = exact_copy(piece);
                rest = slice_skip(rest, piece.length);
                piece.data = copy;
                for (struct json_token token; json_reader_next(&readers[i], &piece, !rest.length, &token);)
                    continue;
            }
        cr_assert(readers[0].problem == readers[1].problem && readers[0].offset == readers[1].offset, "%s",
                  buffer_string(&text));
        sound += !readers[0].problem;
    }
    cr_assert(sound > 1000 && sound < 4500);
}
