/* What a SOCKS5 client sends (RFC 1928 and 1929). */
#pragma once

#include "base/url.h"

enum {
    SOCKS_VERSION = 5
};

enum socks_method {
    SOCKS_NO_AUTHENTICATION = 0,
    SOCKS_PASSWORD = 2,
    SOCKS_NO_METHOD = 0xff,
};

enum socks_answer {
    SOCKS_SUCCEEDED = 0,
    SOCKS_FAILED = 1,
    SOCKS_NOT_ALLOWED = 2,
    SOCKS_HOST_UNREACHABLE = 4,
    SOCKS_UNKNOWN_COMMAND = 7,
    SOCKS_UNKNOWN_ADDRESS_TYPE = 8,
};

struct socks_request {
    enum socks_answer answer; /* what is wrong with it, if anything */
    const char *problem;
    struct origin origin;
};

/* Each returns the size of the message at the start of `input`, or 0 if that is incomplete. */
size_t socks_read_greeting(struct slice input, struct slice *methods);
size_t socks_read_login(struct slice input, struct slice *password);
size_t socks_read_request(struct slice input, struct socks_request *request);
