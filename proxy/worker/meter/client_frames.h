/* The frames that a client sends on a WebSocket (RFC 6455, 5), taken apart so that each message can be read
 * whole before any of it is sent. */
#pragma once

#include "base/buffer.h"
#include "proxy/common/http/websocket_frame.h"

enum {
    CLIENT_MESSAGE_LIMIT = 32 * 1024 * 1024,
};

/* It starts zeroed. */
struct client_frames {
    struct buffer input;   /* the caller appends to this */
    struct buffer message; /* unmasked; the caller takes it once it is whole */
    const char *problem;   /* after this is set, nothing more is read */
    bool is_in_message;
};

enum frame_news {
    FRAMES_NEED_MORE,
    FRAMES_HAVE_CONTROL, /* `control` is the frame as it came, valid until `input` grows */
    FRAMES_HAVE_MESSAGE,
};

enum frame_news client_frames_next(struct client_frames *frames, struct slice *control);
void client_frames_free(struct client_frames *frames);

/* Appends a whole message as one frame. A client's is masked, and a server's is not. */
void frame_append(struct buffer *out, uint8_t opcode, struct slice payload, bool is_masked);
