/* What happens to a reply on its way to the client: decoding, masking, trimming, and dropping cookies. */
#pragma once

#include "base/url.h"
#include "proxy/worker/exchange/byte_range.h"
#include "proxy/worker/exchange/encoding.h"
#include "proxy/worker/filters/grpc.h"
#include "proxy/worker/http/stream.h"
#include "proxy/worker/mask/fields.h"
#include "proxy/worker/mask/mask.h"

struct reply {
    struct stream *client;
    struct share *share;
    const struct origin *base; /* for a client that came by base URL; else NULL */
    struct masker masker;
    bool is_guarded;    /* the origin gets a secret under some rule, so its replies are searched */
    bool drops_cookies; /* this request had a credential, and a session cookie would be another */
    struct field_mask *field_mask;
    struct encoding_clues clues;
    struct byte_range *range; /* if it is guarded, and the request names one */
    bool refuses_unasked_part;
    unsigned status; /* as it went to the client */
    uint64_t bytes_sent;
    uint64_t bytes_left;                   /* of a body whose length is known; else 0 */
    const struct body_rules *listed_tools; /* an MCP rule, if the reply may list tools */
    struct tool_filter *tool_filter;
    bool is_decoded;
    struct z_stream_s *inflater; /* if there is a body to decode */
    bool is_between_members;
    struct envelopes *envelopes; /* if it is guarded, and a body of gRPC messages */
    struct websocket *websocket; /* if it is guarded, and a WebSocket */
};

/* Functions that return text return a static description of the problem, or NULL. */
const char *reply_send_head(struct reply *reply, const struct message *head, const char *masked_field);
/* May take less than all, so that the caller can see whether the client is congested. */
const char *reply_send_data(struct reply *reply, struct slice data, size_t *taken);
const char *reply_send_end(struct reply *reply, const struct fields *trailers);
void reply_free(struct reply *reply);
