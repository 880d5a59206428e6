/* One blocking HTTP/1.1 request to a service that the operator chose. Only the threads of jobs may call it.
 * It does not use libcurl, because loading that library would slow every launch. */
#pragma once

#include "base/buffer.h"
#include "conf/model/policy.h"

#include <openssl/ssl.h>

struct blocking_request {
    const char *method;
    const struct url *url;
    struct slice headers; /* whole lines */
    struct slice body;
    SSL_CTX *tls;                         /* for the origin and the parent; NULL if neither needs it */
    const struct host *server_name;       /* for TLS; NULL means the URL's host */
    const struct parent_settings *parent; /* or NULL */
    struct slice parent_password;
    uint64_t deadline; /* by clock_now() */
};

struct blocking_reply {
    unsigned status;
    struct buffer location;
    struct buffer body;
    bool is_untrusted; /* the request failed because the certificate did not verify */
};

bool blocking_http(const struct blocking_request *request, struct blocking_reply *reply, struct error *error);
void blocking_reply_free(struct blocking_reply *reply);
#define AUTO_REPLY __attribute__((cleanup(blocking_reply_free)))
