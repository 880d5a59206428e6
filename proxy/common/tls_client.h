/* What every TLS session towards a server insists on. */
#pragma once

#include "base/url.h"

#include <openssl/ssl.h>

/* Makes a client session send this name, and accept only a verified certificate for it. */
void tls_client_expect_host(SSL *session, const struct host *host);
