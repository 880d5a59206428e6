/* What happens to a request on its way to the origin: the client's credentials out, the rule's in. */
#pragma once

#include "base/url.h"
#include "conf/policy.h"
#include "proxy/http/stream.h"

struct forwarding {
    const struct url *url;
    const struct credential *credential; /* or NULL */
    struct slice credential_text;
    struct slice parent_credential_text; /* may be empty */
    bool may_have_token;                 /* one of ours, in place of an API key */
    bool is_reply_searched;              /* offer only encodings that we can read */
};

void forward_head(struct stream *origin, const struct message *request, const struct forwarding *forwarding);
void forward_end(struct stream *origin, const struct fields *trailers, const struct credential *credential);
