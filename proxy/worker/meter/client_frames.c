#include "proxy/worker/meter/client_frames.h"

#include "base/memory.h"

#include <openssl/rand.h>
#include <sys/param.h>

enum {
    FINAL = 0x80,
    RESERVED = 0x70,
    CONTROL = 0x08,
    OPCODE = 0x0f,
    MASKED = 0x80,
    LENGTH_16 = 126,
    LENGTH_64 = 127,
    KEY_SIZE = 4,
};

static size_t extra_length_bytes(uint8_t length) {
    return length == LENGTH_64 ? 8 : length == LENGTH_16 ? 2 : 0;
}

static void append_masked(struct buffer *out, struct slice payload, const uint8_t key[KEY_SIZE]) {
    char *room = buffer_reserve(out, payload.length);
    uint32_t whole_key = 0;
    size_t at = 0;
    memcpy(&whole_key, key, KEY_SIZE);
    for (uint64_t word = 0; at + sizeof word <= payload.length; at += sizeof word) {
        memcpy(&word, payload.data + at, sizeof word);
        word ^= (uint64_t)whole_key << 32 | whole_key;
        memcpy(room + at, &word, sizeof word);
    }
    for (; at < payload.length; at++)
        room[at] = (char)(payload.data[at] ^ key[at % KEY_SIZE]);
    buffer_commit(out, payload.length);
}

static const char *check_frame(const struct client_frames *frames, const uint8_t *head, uint64_t length) {
    if ((head[0] & RESERVED) || !(head[1] & MASKED))
        return "a WebSocket frame is compressed, or is not masked";
    if (head[0] & CONTROL)
        return length >= LENGTH_16 || !(head[0] & FINAL) ? "a WebSocket control frame is malformed" : NULL;
    if (frames->is_in_message == ((head[0] & OPCODE) != 0))
        return "a WebSocket fragment is out of place";
    return length > CLIENT_MESSAGE_LIMIT - buffer_length(&frames->message)
               ? "a WebSocket message is over 32 MiB"
               : NULL;
}

enum frame_news client_frames_next(struct client_frames *frames, struct slice *control) {
    while (!frames->problem && buffer_length(&frames->input) >= 2) {
        struct slice input = buffer_slice(&frames->input);
        const uint8_t *head = (const uint8_t *)input.data;
        size_t key_at = 2 + extra_length_bytes(head[1] & ~MASKED);
        if (input.length < key_at)
            break;
        uint64_t length = key_at == 2 ? head[1] & ~MASKED : 0;
        for (size_t i = 2; i < key_at; i++)
            length = length << 8 | head[i];
        frames->problem = check_frame(frames, head, length);
        if (frames->problem || input.length < key_at + KEY_SIZE + length)
            break;
        struct slice frame = slice_first(input, key_at + KEY_SIZE + length);
        buffer_consume(&frames->input, frame.length);
        if (head[0] & CONTROL) {
            *control = frame;
            return FRAMES_HAVE_CONTROL;
        }
        append_masked(&frames->message, slice_skip(frame, key_at + KEY_SIZE), head + key_at);
        frames->is_in_message = !(head[0] & FINAL);
        if (!frames->is_in_message)
            return FRAMES_HAVE_MESSAGE;
    }
    if (frames->problem || !buffer_length(&frames->input))
        buffer_free(&frames->input);
    return FRAMES_NEED_MORE;
}

void client_frames_free(struct client_frames *frames) {
    buffer_free(&frames->input);
    buffer_free(&frames->message);
}

void frame_append(struct buffer *out, uint8_t opcode, struct slice payload, bool is_masked) {
    uint8_t length = payload.length > UINT16_MAX ? LENGTH_64 : (uint8_t)MIN(payload.length, LENGTH_16);
    uint8_t key[KEY_SIZE] = {0};
    buffer_append_byte(out, (char)(FINAL | opcode));
    buffer_append_byte(out, (char)(length | (is_masked ? MASKED : 0)));
    for (size_t i = extra_length_bytes(length); i--;)
        buffer_append_byte(out, (char)(payload.length >> 8 * i));
    if (is_masked) {
        RAND_bytes(key, sizeof key); /* if that fails, a key of zeros is valid too */
        buffer_append(out, SLICE_OF_STRUCT(key));
    }
    append_masked(out, payload, key);
}
