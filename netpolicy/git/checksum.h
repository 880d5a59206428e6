/* The SHA-1 or SHA-256 that ends git's index. It protects nothing, and loading libcrypto would slow every
 * launch. */
#pragma once

#include "base/slice.h"

enum {
    SHA1_SIZE = 20,
    SHA256_SIZE = 32,
};

/* `size` chooses the function. */
void checksum_compute(struct slice content, size_t size, char *checksum);
