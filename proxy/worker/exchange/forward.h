/* What happens to a request on its way to the origin: the client's credentials out, the rule's in. */
#pragma once

#include "conf/model/policy.h"
#include "proxy/worker/auth/credentials.h"
#include "proxy/worker/http/stream.h"

struct forwarding {
    const struct url *url;
    const struct credential *credential; /* or NULL */
    struct credential_values values;
    const struct credential *parent_credential; /* or NULL */
    struct credential_values parent_values;
    struct slice body;      /* if it was gathered whole */
    bool was_continued;     /* we have answered its Expect */
    bool may_have_token;    /* one of ours, in place of an API key */
    bool is_reply_searched; /* offer only encodings that we can read */
    bool offers_gzip;
    struct slice range; /* in place of the client's, unless it is empty */
};

/* The rule's credential, or NULL if this request is to go without it. */
const struct credential *forward_credential(const struct credential *credential,
                                            const struct message *request, const struct url *url);
void forward_head(struct stream *origin, const struct message *request, const struct forwarding *forwarding);
void forward_end(struct stream *origin, const struct fields *trailers, const struct credential *credential);
void forward_free(void);
/* Whether a field is kept from the origin, under a rule with this credential, which may be NULL. */
bool forward_drops_field(const struct field *field, const struct credential *credential);
