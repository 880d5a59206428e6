/* A reply on its way to the client. This masks its head and trailers, and sends its body through the filters.
 * Functions that return text return a static description of the problem, or NULL. */
#pragma once

#include "base/url.h"
#include "proxy/worker/filters/chain.h"
#include "proxy/worker/http/stream.h"

struct reply {
    struct stream *client;
    const struct origin *base; /* for a client that came by base URL; else NULL */
    struct filter_chain filters;
    bool drops_cookies; /* this request had a credential, and a session cookie would be another */
    bool
        avoids_gzip; /* an earlier try got what may have been a stored file, or a range of a compressed one */
    unsigned status; /* as it went to the client */
    uint64_t bytes_sent;
    uint64_t bytes_left; /* of a body whose length is known; else 0 */
};

const char *reply_send_head(struct reply *reply, const struct message *head);
/* May take less than all, so that the caller can see whether the client is congested. */
const char *reply_send_data(struct reply *reply, struct slice data, size_t *taken);
const char *reply_send_end(struct reply *reply, const struct fields *trailers);
