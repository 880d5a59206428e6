/* SHA-256, and HMAC with it. */
#pragma once

#include "base/slice.h"

enum {
    DIGEST_SIZE = 32
};

struct digest {
    char bytes[DIGEST_SIZE];
};

struct digest_text {
    char hex[2 * DIGEST_SIZE + 1];
};

struct digest digest_of(struct slice text);
struct digest digest_keyed(struct slice key, struct slice text);
struct digest_text digest_as_text(struct digest digest);
