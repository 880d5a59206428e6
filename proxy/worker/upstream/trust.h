/* TLS sessions that verify their server. */
#pragma once

#include "base/url.h"

#include <openssl/ssl.h>

/* Once, before any thread starts. `bundle` is an open file of the system's roots, which is read only if the
 * system's hashed folder cannot vouch for an origin. */
void trust_configure(int bundle);
SSL *trust_new_session(const struct host *host, bool offers_http2);
void trust_free(void); /* the next session takes `upstream.ca` anew */
