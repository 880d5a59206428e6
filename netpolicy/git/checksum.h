/* The SHA-1 that ends git's index. It protects nothing, and loading libcrypto would slow every launch. */
#pragma once

#include "base/slice.h"

enum {
    CHECKSUM_SIZE = 20
};

void checksum_compute(struct slice content, char checksum[CHECKSUM_SIZE]);
