/* Masks secrets in the frames that an origin sends on a WebSocket (RFC 6455, 5), also where a secret is split
 * over the fragments of a message. Every whole message passes at once. */
#pragma once

#include "proxy/worker/mask/mask.h"

enum {
    WEBSOCKET_CONTROL_FRAME_LIMIT = 2 + 125
};

/* A zeroed one is at the start of a frame. */
struct websocket {
    uint8_t head[WEBSOCKET_CONTROL_FRAME_LIMIT]; /* a header, or all of a control frame */
    uint8_t head_length;
    uint8_t opcode; /* of a fragmented message, until its first piece has gone */
    bool is_in_payload;
    bool is_in_message;
    uint64_t payload_left;
};

/* Returns a static description of the problem, or NULL. */
const char *websocket_feed(struct websocket *websocket, struct masker *masker, struct slice data,
                           mask_sink *sink, void *context);
