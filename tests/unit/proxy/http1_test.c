#include "proxy/common/http/http1_body.h"
#include "tests/unit/support.h"

#include <stdlib.h>

/* Reads one request that arrives in random pieces, and describes it. A seed of 0 gives it whole. */
static void transcribe(struct slice wire, uint64_t seed, struct buffer *out) {
    AUTO_BUFFER struct buffer input = {0};
    struct http1_head head;
    struct http1_body body = {BODY_DONE};
    size_t scanned = 0;
    while (wire.length) {
        struct slice piece = slice_first(wire, seed ? 1 + random_below(&seed, 12) : SIZE_MAX);
        buffer_append(&input, piece);
        wire = slice_skip(wire, piece.length);
        size_t size = body.state == BODY_DONE ? http1_measure_head(buffer_slice(&input), &scanned) : 0;
        if (size && http1_parse_request(slice_first(buffer_slice(&input), size), &head)) {
            buffer_append(out, SLICE("[bad head]"));
            return;
        }
        if (size) {
            buffer_append_format(out, "%.*s %zu:", SLICE_ARGS(head.message.target),
                                 head.message.fields.count);
            buffer_consume(&input, size);
            http1_body_start(&body, &head);
        }
        struct body_step step;
        while ((step = http1_body_next(&body, &input, false, &head)).kind == STEP_DATA) {
            buffer_append(out, step.data);
            http1_body_consume(&body, &input, step.data.length);
        }
        if (step.kind != STEP_WAIT) {
            buffer_append(out, step.kind == STEP_END ? SLICE("[end]") : SLICE("[bad body]"));
            return;
        }
    }
}

static const char *const samples[][2] = {
    {"POST /a HTTP/1.1\r\nHost: h\r\nA: b\r\nContent-Length: 5\r\n\r\nhello", "/a 1:hello[end]"},
    {"PUT /b HTTP/1.1\r\nHost: h\r\nConnection: a\r\nA: b\r\nTransfer-Encoding: Chunked\r\n\r\n"
     "3;x=\"y\"\r\none\r\n0A\r\n0\r\n\r\n56789\r\n0\r\nT: v\r\n\r\n",
     "/b 0:one0\r\n\r\n56789[end]"},
};

Test(http1, a_request_is_never_complete_before_its_last_byte) {
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        for (size_t length = 0; length <= strlen(samples[i][0]); length++) {
            AUTO_BUFFER struct buffer out = {0};
            transcribe((struct slice){samples[i][0], length}, 0, &out);
            if (length == strlen(samples[i][0]))
                assert_slice(buffer_slice(&out), samples[i][1]);
            else
                cr_assert(!slice_has(buffer_slice(&out), '['), "%s", buffer_string(&out));
        }
}

Test(http1, any_split_of_damaged_input_gives_the_same_result) {
    static const char damage[] = {'\r', '\n', ' ', ':', '0', 'f', ';', '\0', '\t', (char)0xff};
    uint64_t seed = 7;
    size_t refused = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_FREE char *text = memory_format("%s", random_choice(&seed, samples)[0]);
        struct slice wire = slice_of(text);
        for (size_t count = random_below(&seed, 3); count > 0; count--)
            text[random_below(&seed, wire.length)] = random_choice(&seed, damage);
        AUTO_BUFFER struct buffer whole = {0};
        AUTO_BUFFER struct buffer split = {0};
        transcribe(wire, 0, &whole);
        transcribe(wire, seed | 1, &split);
        if (!slice_equals(buffer_slice(&whole), buffer_slice(&split)))
            cr_assert_fail("round %d: '%s' and '%s'", round, buffer_string(&whole), buffer_string(&split));
        refused += strstr(buffer_string(&whole), "[bad") != NULL;
    }
    cr_assert(refused > 2000 && refused < 18000);
}

Test(http1, how_a_reply_ends) {
    static const struct {
        const char *text;
        enum http1_framing framing;
        bool keeps_alive;
    } cases[] = {
        {"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\n", FRAMING_LENGTH, true},
        {"HTTP/1.1 200\nTransfer-Encoding: chunked\nConnection: close\n\n", FRAMING_CHUNKED, false},
        {"HTTP/1.1 200 OK\r\n\r\n", FRAMING_UNTIL_CLOSE, false},
        {"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", FRAMING_NONE, false},
        {"HTTP/1.1 204 None\r\nContent-Length: 9\r\n\r\n", FRAMING_NONE, true},
        {"HTTP/1.1 304 Same\r\nTransfer-Encoding: chunked\r\n\r\n", FRAMING_NONE, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct http1_head head;
        cr_assert_null(http1_parse_reply(slice_of(cases[i].text), false, &head), "%s", cases[i].text);
        cr_assert(head.framing == cases[i].framing && head.keeps_alive == cases[i].keeps_alive, "%s",
                  cases[i].text);
    }
}
