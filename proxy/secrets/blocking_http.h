/* One blocking HTTP/1.1 request to a service that the operator chose. For fetch threads only. */
#pragma once

#include "base/error.h"
#include "base/url.h"

#include <openssl/ssl.h>

struct blocking_request {
    const struct origin *origin;
    struct slice text; /* the whole request */
    SSL *tls;          /* ready to connect, or NULL for plain HTTP; the caller frees it */
    uint64_t deadline; /* by clock_now() */
};

bool blocking_http(const struct blocking_request *request, unsigned *status, struct buffer *body,
                   struct error *error);
