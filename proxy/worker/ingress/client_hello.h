/* Finds the server name in a TLS ClientHello (RFC 8446, 4.1.2), without taking part in the handshake. */
#pragma once

#include "base/url.h"

enum {
    CLIENT_HELLO_LIMIT = 16 * 1024
};

enum hello_result {
    HELLO_INCOMPLETE,
    HELLO_MALFORMED, /* or too large, or with more than one name */
    HELLO_NAMELESS,
    HELLO_NAMED,
};

/* `input` is all that the client has sent. */
enum hello_result client_hello_read(struct slice input, struct host *name);
