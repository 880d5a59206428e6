#include "proxy/worker/filters/websocket.h"

enum {
    FINAL = 0x80,
    RESERVED = 0x70,
    CONTROL = 0x08,
    OPCODE = 0x0f,
    MASKED = 0x80,
    LENGTH_16 = 126,
    LENGTH_64 = 127,
};

struct output {
    struct websocket *websocket;
    mask_sink *sink;
    void *context;
};

static size_t extra_length_bytes(uint8_t length) {
    if (length == LENGTH_64)
        return 8;
    return length == LENGTH_16 ? 2 : 0;
}

static void send_header(const struct output *output, uint8_t final, uint64_t length) {
    uint8_t header[10] = {final | output->websocket->opcode, (uint8_t)length};
    if (length >= LENGTH_16)
        header[1] = length > UINT16_MAX ? LENGTH_64 : LENGTH_16;
    size_t size = 2 + extra_length_bytes(header[1]);
    for (size_t i = size; i-- > 2; length >>= 8)
        header[i] = (uint8_t)length;
    output->websocket->opcode = 0;
    output->sink(output->context, (struct slice){(const char *)header, size});
}

/* How much of a fragment can pass is not known at its start, so each piece becomes a fragment (RFC
 * 6455, 5.4). */
static void send_fragment(void *context, struct slice text) {
    const struct output *output = context;
    send_header(output, 0, text.length);
    output->sink(output->context, text);
}

static size_t head_size(const struct websocket *websocket) {
    if (websocket->head_length < 2)
        return 2;
    return 2 + (websocket->head[0] & CONTROL ? websocket->head[1] : extra_length_bytes(websocket->head[1]));
}

static const char *check_start(const struct websocket *websocket) {
    const uint8_t *head = websocket->head;
    if ((head[0] & RESERVED) || (head[1] & MASKED))
        return "a WebSocket frame is compressed or masked";
    if (head[0] & CONTROL)
        return head[1] >= LENGTH_16 ? "a WebSocket control frame is too long" : NULL;
    return websocket->is_in_message == ((head[0] & OPCODE) != 0) ? "a WebSocket fragment is out of place"
                                                                 : NULL;
}

static const char *begin_frame(const struct output *output, const struct masker *masker) {
    struct websocket *websocket = output->websocket;
    const uint8_t *head = websocket->head;
    size_t size = websocket->head_length;
    websocket->head_length = 0;
    if (head[0] & CONTROL) {
        AUTO_ARENA struct arena arena = {0};
        output->sink(output->context, (struct slice){(const char *)head, 2});
        output->sink(output->context,
                     masker_cover(masker, (struct slice){(const char *)head + 2, size - 2}, &arena));
        return NULL;
    }
    websocket->payload_left = size == 2 ? head[1] : 0;
    for (size_t i = 2; i < size; i++)
        websocket->payload_left = websocket->payload_left << 8 | head[i];
    if (websocket->payload_left > INT64_MAX)
        return "a WebSocket frame's length is out of range";
    websocket->opcode |= head[0] & OPCODE;
    websocket->is_in_payload = true;
    websocket->is_in_message = !(head[0] & FINAL);
    if (head[0] & FINAL)
        send_header(output, FINAL, buffer_length(&masker->held) + websocket->payload_left);
    return NULL;
}

static void pass_payload(struct output *output, struct masker *masker, struct slice *data) {
    struct websocket *websocket = output->websocket;
    struct slice piece = slice_first(*data, websocket->payload_left);
    *data = slice_skip(*data, piece.length);
    websocket->payload_left -= piece.length;
    websocket->is_in_payload = websocket->payload_left > 0;
    if (websocket->is_in_message)
        masker_feed(masker, piece, false, send_fragment, output);
    else
        masker_feed(masker, piece, !websocket->is_in_payload, output->sink, output->context);
}

const char *websocket_feed(struct websocket *websocket, struct masker *masker, struct slice data,
                           mask_sink *sink, void *context) {
    struct output output = {websocket, sink, context};
    const char *problem = NULL;
    while (data.length && !problem) {
        if (!websocket->is_in_payload) {
            websocket->head[websocket->head_length++] = (uint8_t)data.data[0];
            data = slice_skip(data, 1);
            problem = websocket->head_length == 2 ? check_start(websocket) : NULL;
            if (!problem && websocket->head_length == head_size(websocket))
                problem = begin_frame(&output, masker);
        }
        if (websocket->is_in_payload)
            pass_payload(&output, masker, &data);
    }
    return problem;
}
