#include "tests/unit/proxy/filtering.h"

enum {
    FINAL = 0x80,
    CONTROL = 0x08,
    TEXT = 1,
    PING = 9,
};

static void append_frame(struct buffer *wire, unsigned first_byte, struct slice payload) {
    size_t width = payload.length > UINT16_MAX ? 8 : 2 * (size_t)(payload.length >= 126);
    buffer_append_byte(wire, (char)first_byte);
    buffer_append_byte(wire, (char)(width ? 126 + width / 8 : payload.length));
    while (width--)
        buffer_append_byte(wire, (char)(payload.length >> 8 * width));
    buffer_append(wire, payload);
}

static size_t take_number(struct slice *wire, size_t width) {
    size_t number = 0;
    cr_assert_geq(wire->length, width);
    for (size_t i = 0; i < width; i++)
        number = number << 8 | (uint8_t)wire->data[i];
    *wire = slice_skip(*wire, width);
    return number;
}

/* What a client makes of the frames, however they were fragmented: each message as opcode, payload, "|". */
struct transcript {
    struct buffer messages;
    struct buffer controls;
};

static void receive(struct slice wire, struct transcript *transcript) {
    bool is_in_message = false;
    while (wire.length) {
        size_t first_byte = take_number(&wire, 1);
        size_t length = take_number(&wire, 1);
        length = length < 126 ? length : take_number(&wire, length == 126 ? 2 : 8);
        size_t opcode = first_byte & ~FINAL;
        struct buffer *out = opcode & CONTROL ? &transcript->controls : &transcript->messages;
        if (!(opcode & CONTROL)) {
            cr_assert_eq(is_in_message, opcode == 0);
            is_in_message = !(first_byte & FINAL);
        }
        if (opcode)
            buffer_append_number(out, opcode, 10);
        cr_assert_leq(length, wire.length);
        buffer_append(out, slice_first(wire, length));
        buffer_append(out, slice_of(first_byte & FINAL ? "|" : ""));
        wire = slice_skip(wire, length);
    }
}

static void append_ping(uint64_t *seed, struct buffer *wire, struct transcript *expected) {
    AUTO_BUFFER struct buffer payload = {0};
    buffer_append_number(&expected->controls, PING, 10);
    random_payload(seed, 11, &payload, &expected->controls);
    buffer_append_byte(&expected->controls, '|');
    append_frame(wire, FINAL | PING, buffer_slice(&payload));
}

static void append_message(uint64_t *seed, size_t words, struct buffer *wire, struct transcript *expected) {
    AUTO_BUFFER struct buffer payload = {0};
    unsigned opcode = TEXT + (unsigned)random_below(seed, 2);
    buffer_append_number(&expected->messages, opcode, 10);
    random_payload(seed, words, &payload, &expected->messages);
    buffer_append_byte(&expected->messages, '|');
    struct slice rest = buffer_slice(&payload);
    for (; random_below(seed, 3); opcode = 0) {
        struct slice fragment = slice_first(rest, random_below(seed, rest.length + 1));
        append_frame(wire, opcode, fragment);
        rest = slice_skip(rest, fragment.length);
        if (!random_below(seed, 3))
            append_ping(seed, wire, expected);
    }
    append_frame(wire, FINAL | opcode, rest);
}

static void assert_same_and_free(struct buffer *actual, struct buffer *expected) {
    assert_slice(buffer_slice(actual), buffer_string(expected));
    buffer_free(actual);
    buffer_free(expected);
}

static void open_websocket(struct filtered *reply) {
    filtered_init(reply);
    cr_assert_null(filter_chain_open(&reply->chain, &(struct message){.status = 101, .opens_tunnel = true}));
}

Test(websocket, a_whole_message_arrives_masked_at_any_split) {
    uint64_t seed = 11;
    AUTO_FILTERED struct filtered reply;
    open_websocket(&reply);
    for (int round = 0; round < 500; round++) {
        bool is_large = round % 25 == 0; /* for 64-bit lengths */
        AUTO_BUFFER struct buffer wire = {0};
        struct transcript expected = {0};
        struct transcript actual = {0};
        for (int count = 0; count < 2; count++)
            append_message(&seed, is_large ? 40000 : 60, &wire, &expected);
        cr_assert_null(filtered_write(&reply, buffer_slice(&wire), &seed, is_large ? 200000 : 1 + round % 40),
                       "round %d was refused", round);
        receive(buffer_slice(&reply.shown), &actual);
        buffer_free(&reply.shown);
        assert_same_and_free(&actual.messages, &expected.messages);
        assert_same_and_free(&actual.controls, &expected.controls);
    }
}

Test(websocket, a_frame_that_cannot_be_searched_is_refused) {
    static const struct slice frames[] = {
        SLICE_INIT("\xc1\x01z"),                     /* compressed */
        SLICE_INIT("\x81\x81zzzzz"),                 /* masked */
        SLICE_INIT("\x80\x01z"),                     /* continues nothing */
        SLICE_INIT("\x01\x00\x81\x01z"),             /* interrupts a message */
        SLICE_INIT("\x89\x7e\x00\x01z"),             /* a long control frame */
        SLICE_INIT("\x82\x7f\x80\0\0\0\0\0\0\x01z"), /* 2^63 bytes */
    };
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        AUTO_FILTERED struct filtered reply;
        open_websocket(&reply);
        cr_assert_not_null(filtered_write(&reply, frames[i], &(uint64_t){14}, 100));
        cr_assert_eq(buffer_length(&reply.shown), 0);
    }
}
