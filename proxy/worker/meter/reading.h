/* Reads the body of a model's reply as it passes, in any of its framings. It keeps none of the text. */
#pragma once

#include "proxy/worker/meter/tally.h"

enum framing {
    FRAMING_UNKNOWN, /* its first byte will tell */
    FRAMING_JSON,
    FRAMING_SSE,
    FRAMING_AWS, /* the binary event stream */
};

struct reading {
    struct tally tally;

    /* Private. */
    enum model_api api;
    enum framing framing;
    struct places places;
    struct chunk_reading *chunk; /* only for a stream of Bedrock's InvokeModel */
    uint64_t position;           /* in the line or the frame */
    bool is_ignored;             /* the rest of the line */
    uint8_t prelude[12];
};

/* The struct must be zeroed. */
void reading_start(struct reading *reading, enum model_api api, enum framing framing);
void reading_feed(struct reading *reading, struct slice data);
void reading_end(struct reading *reading); /* the body, or a WebSocket's message, has come whole */
void reading_free(struct reading *reading);
