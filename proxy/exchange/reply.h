/* What happens to a reply on its way to the client: decoding, masking, and dropping cookies. */
#pragma once

#include "proxy/exchange/mask.h"
#include "proxy/http/stream.h"

struct reply {
    struct stream *client;
    struct masker masker;
    bool is_guarded;    /* the origin gets a secret under some rule, so its replies are searched */
    bool drops_cookies; /* this request had a credential, and a session cookie would be another */
    uint64_t bytes_sent;
    uint64_t bytes_left; /* of a body whose length is known; else 0 */
    bool is_decoded;
    struct z_stream_s *inflater; /* if there is a body to decode */
    bool is_between_members;
};

/* Functions that return text return a static description of the problem, or NULL. */
const char *reply_send_head(struct reply *reply, const struct message *head);
/* Takes less than all only if the client is congested. */
const char *reply_send_data(struct reply *reply, struct slice data, size_t *taken);
const char *reply_send_end(struct reply *reply, const struct fields *trailers);
void reply_free(struct reply *reply);
