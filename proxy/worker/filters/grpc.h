/* Masks secrets in a body of gRPC messages. Such a message may end in any byte, so only its length says that
 * it is whole and must not be held back. One that is compressed goes on decoded. */
#pragma once

#include "proxy/worker/mask/mask.h"

enum {
    ENVELOPE_PREFIX_SIZE = 5,
    ENVELOPE_COMPRESSED_LIMIT = 4 * 1024 * 1024, /* before and after decoding; gRPC's own default */
};

/* A zeroed one is at the start of a message. */
struct envelopes {
    uint8_t prefix[ENVELOPE_PREFIX_SIZE];
    uint8_t prefix_length;
    uint32_t message_left;
    struct buffer compressed;
};

/* Takes up to the end of one message. Returns a static description of the problem, or NULL. */
const char *envelopes_feed(struct envelopes *envelopes, struct masker *masker, struct slice data,
                           size_t *taken, mask_sink *sink, void *context);
