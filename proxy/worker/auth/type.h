/* How each `auth` type puts a credential into a request. */
#pragma once

#include "base/buffer.h"
#include "base/url.h"
#include "conf/model/secret.h"
#include "proxy/common/http/message.h"
#include "proxy/worker/mask/forms.h"

enum {
    /* SigV4 adds five fields and a parent proxy one. The URL for a parent takes a value too. */
    OUTGOING_ADDED_LIMIT = 7
};

/* A request on its way to the origin, without the client's own credentials. */
struct outgoing {
    const struct message *request; /* as the client sent it */
    const struct url *url;
    struct slice body; /* all of it, if `check` asked for that */
    struct slice authority;
    struct buffer *target; /* the path and the query */
    struct fields fields;  /* with room for those that are added */
    struct buffer *values; /* one for each of those */
};

/* Write the value into outgoing->values, then call this. */
void outgoing_add_field(struct outgoing *outgoing, struct slice name);

/* Every member but `apply` may be NULL. */
struct auth_method {
    /* `parts` are the values of auth->parts. */
    void (*apply)(const struct auth *auth, const struct slice *parts, struct outgoing *outgoing);
    /* A static description of why it cannot be applied, or NULL. */
    const char *(*check)(const struct auth *auth, const struct message *request, const struct url *url,
                         bool *needs_body);
    /* Whether a client would put its own credential of this type there. Such fields and parameters are
     * dropped. */
    bool (*owns_field)(const struct auth *auth, struct slice name);
    bool (*owns_parameter)(const struct auth *auth, const struct query_item *item);
    /* Appends the secret in the encoded form that is sent, so that an echo of that form is masked too. */
    void (*encode)(const struct auth *auth, struct slice secret, struct buffer *out);
    /* Asked after `check`, once the parts are known. If false, `why` has the detail for REASON_AWS_LIMIT. */
    bool (*permits)(const struct auth *auth, const struct slice *parts, const struct message *request,
                    const struct url *url, struct slice body, struct buffer *why);
    /* Whether the request is to go as the client wrote it, with no credential of ours. */
    bool (*leaves_alone)(const struct auth *auth, const struct message *request, const struct url *url);
};

extern const struct auth_method header_method;
extern const struct auth_method basic_method;
extern const struct auth_method query_method;
extern const struct auth_method sigv4_method;

const struct auth_method *auth_method(const struct auth *auth); /* not for a certificate */

/* Adds every form in which an origin could echo this value of one part. */
void auth_add_forms(const struct auth *auth, struct slice value, struct mask_forms *forms);
