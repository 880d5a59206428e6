/* The JSON reader gives the same tokens for any split, and agrees with jansson on what is valid and on what a
 * string says. Whatever the writer writes is valid. */
#include "base/json_slice.h"
#include "base/json_writer.h"
#include "base/utf8.h"
#include "proxy/common/json.h"
#include "tests/fuzz/fuzz.h"

/* Each whole token with its place and text, and then the problem. With a seed, the input arrives in pieces.
 */
static struct buffer transcribe(struct slice input, unsigned leniency, uint64_t *seed) {
    AUTO_JSON_READER struct json_reader reader = {.depth_limit = 200, .leniency = leniency};
    AUTO_BUFFER struct buffer gathered = {0};
    struct buffer out = {0};
    for (bool is_last = false; !is_last && !reader.problem;) {
        is_last = !seed || !input.length;
        struct slice piece = is_last ? input : fuzz_take_piece(seed, &input);
        AUTO_FREE char *copy = fuzz_copy(piece);
        piece.data = copy ? copy : "";
        for (struct json_token token; json_reader_next(&reader, &piece, is_last, &token);) {
            assert((leniency & JSON_ANY_BYTES) || utf8_is_valid(token.text));
            buffer_append(&gathered, token.text);
            if (token.is_partial)
                continue;
            uint64_t facts[] = {token.kind, token.depth, token.start, token.end};
            buffer_append(&out, (struct slice){(char *)facts, sizeof facts});
            buffer_append(&out, buffer_slice(&gathered));
            buffer_clear(&gathered);
        }
    }
    buffer_append(&out, slice_of(reader.problem));
    return out;
}

static void compare_with_jansson(struct slice input) {
    json_error_t error;
    AUTO_JSON json_t *root = json_loadb(input.length ? input.data : "", input.length,
                                        JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    struct slice value = json_slice_check(input, 0);
    if (root) /* jansson overlooks a NUL behind a number */
        assert(value.length || slice_has(input, 0));
    else if (value.length) /* only jansson's own limits may stop it */
        assert(json_error_code(&error) == json_error_numeric_overflow ||
               json_error_code(&error) == json_error_stack_overflow ||
               json_error_code(&error) == json_error_null_byte_in_key);
    AUTO_BUFFER struct buffer storage = {0};
    if (value.length && !slice_has(json_text(root), 0))
        assert(slice_equals(json_slice_text(value, &storage), json_text(root)));
}

static void write_and_read(struct slice input) {
    AUTO_BUFFER struct buffer out = {0};
    struct json_writer json = {&out};
    json_begin_object(&json);
    json_write_bytes(json_write_key(&json, input), input);
    json_end_object(&json);
    struct json_cursor member = {.rest = json_slice_check(buffer_slice(&out), 0)};
    assert(json_cursor_next_member(&member));
    AUTO_BUFFER struct buffer storage = {0};
    if (utf8_is_valid(input) && !slice_has(input, 0))
        assert(slice_equals(json_slice_text(member.key, &storage), input));
}

void fuzz(struct slice input) {
    uint64_t seed = fuzz_seed(input);
    for (unsigned leniency = 0; leniency <= (JSON_LONE_SURROGATES | JSON_ANY_BYTES); leniency++) {
        AUTO_BUFFER struct buffer whole = transcribe(input, leniency, NULL);
        AUTO_BUFFER struct buffer split = transcribe(input, leniency, &seed);
        assert(slice_equals(buffer_slice(&whole), buffer_slice(&split)));
    }
    compare_with_jansson(input);
    write_and_read(input);
}
