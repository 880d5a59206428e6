#include "proxy/worker/meter/client_frames.h"

#include "base/memory.h"

#include <openssl/rand.h>
#include <sys/param.h>

enum {
    KEY_SIZE = 4,
};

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
    if ((head[0] & WEBSOCKET_RESERVED) || !(head[1] & WEBSOCKET_MASKED))
        return "a WebSocket frame is compressed, or is not masked";
    if (head[0] & WEBSOCKET_CONTROL)
        return length >= WEBSOCKET_LENGTH_16 || !(head[0] & WEBSOCKET_FINAL)
                   ? "a WebSocket control frame is malformed"
                   : NULL;
    if (frames->is_in_message == ((head[0] & WEBSOCKET_OPCODE) != 0))
        return "a WebSocket fragment is out of place";
    return length > CLIENT_MESSAGE_LIMIT - buffer_length(&frames->message)
               ? "a WebSocket message is over 32 MiB"
               : NULL;
}

enum frame_news client_frames_next(struct client_frames *frames, struct slice *control) {
    while (!frames->problem && buffer_length(&frames->input) >= 2) {
        struct slice input = buffer_slice(&frames->input);
        const uint8_t *head = (const uint8_t *)input.data;
        size_t key_at = websocket_header_size(head);
        if (input.length < key_at)
            break;
        uint64_t length = websocket_payload_length(head);
        frames->problem = check_frame(frames, head, length);
        if (frames->problem || input.length < key_at + KEY_SIZE + length)
            break;
        struct slice frame = slice_first(input, key_at + KEY_SIZE + length);
        buffer_consume(&frames->input, frame.length);
        if (head[0] & WEBSOCKET_CONTROL) {
            *control = frame;
            return FRAMES_HAVE_CONTROL;
        }
        append_masked(&frames->message, slice_skip(frame, key_at + KEY_SIZE), head + key_at);
        frames->is_in_message = !(head[0] & WEBSOCKET_FINAL);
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
    uint8_t header[WEBSOCKET_HEADER_LIMIT];
    uint8_t key[KEY_SIZE] = {0};
    size_t size = websocket_write_header(header, WEBSOCKET_FINAL | opcode, payload.length);
    header[1] |= is_masked ? WEBSOCKET_MASKED : 0;
    buffer_append(out, (struct slice){(const char *)header, size});
    if (is_masked) {
        RAND_bytes(key, sizeof key); /* if that fails, a key of zeros is valid too */
        buffer_append(out, SLICE_OF_STRUCT(key));
    }
    append_masked(out, payload, key);
}
