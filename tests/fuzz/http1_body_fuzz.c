/* The input is a reply. Its body must read the same in whatever pieces it arrives, and a chunked body must
 * match what a naive reader gets. */
#include "proxy/common/http/http1_body.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

struct reading {
    unsigned ending;
    size_t unread;
    struct buffer data;
    struct buffer trailers;
};

static void reading_free(struct reading *reading) {
    buffer_free(&reading->data);
    buffer_free(&reading->trailers);
}

/* With no seed, the whole body arrives and is consumed at once. */
static struct reading read_body(const struct http1_head *head, struct slice rest, uint64_t *seed) {
    struct reading reading = {0};
    AUTO_BUFFER struct buffer input = {0};
    struct http1_body body;
    struct http1_head trailers;
    http1_body_start(&body, head);
    for (;;) {
        struct body_step step = http1_body_next(&body, &input, !rest.length, &trailers);
        if (step.kind == STEP_DATA) {
            struct slice taken = seed ? fuzz_take_piece(seed, &step.data) : step.data;
            assert(taken.length && fuzz_is_within(taken, buffer_slice(&input)));
            buffer_append(&reading.data, taken);
            http1_body_consume(&body, &input, taken.length);
        } else if (step.kind == STEP_WAIT && rest.length) {
            buffer_append(&input, seed ? fuzz_take_piece(seed, &rest) : rest);
            rest.length = seed ? rest.length : 0;
        } else {
            reading.ending = step.kind;
            reading.unread = rest.length + buffer_length(&input);
            break;
        }
    }
    if (reading.ending == STEP_END)
        vector_each (field, &trailers.message.fields)
            buffer_append_format(&reading.trailers, "%.*s:%.*s\n", SLICE_ARGS(field->name),
                                 SLICE_ARGS(field->value));
    return reading;
}

static void check_chunks(struct slice text, struct slice data) {
    for (;;) {
        struct slice line = slice_take_until(&text, '\r');
        assert(!slice_has(line, '\n') && slice_take_prefix(&text, SLICE("\n")));
        size_t size = strtoull(line.data, NULL, 16);
        if (!size)
            break;
        assert(size <= text.length && slice_equals(slice_first(text, size), slice_first(data, size)));
        text = slice_skip(text, size);
        data = slice_skip(data, size);
        assert(slice_take_prefix(&text, SLICE("\r\n")));
    }
    assert(!data.length);
}

void fuzz(struct slice input) {
    struct http1_head head;
    size_t size = http1_measure_head(input, &(size_t){0});
    if (!size || http1_parse_reply(slice_first(input, size), false, &head))
        return;
    uint64_t seed = fuzz_seed(input);
    struct slice text = slice_skip(input, size);
    struct reading whole = read_body(&head, text, NULL);
    struct reading split = read_body(&head, text, &seed);
    assert(whole.ending == split.ending && whole.unread == split.unread);
    assert(slice_equals(buffer_slice(&whole.data), buffer_slice(&split.data)));
    assert(slice_equals(buffer_slice(&whole.trailers), buffer_slice(&split.trailers)));
    if (whole.ending == STEP_END && head.framing == FRAMING_CHUNKED)
        check_chunks(text, buffer_slice(&whole.data));
    if (whole.ending == STEP_END && head.framing == FRAMING_LENGTH)
        assert(buffer_length(&whole.data) == head.message.length);
    reading_free(&whole);
    reading_free(&split);
}
