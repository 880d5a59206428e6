/* SHA-1 and SHA-256, as git's index and objects and SSH's fingerprints need them. They are computed here
 * because loading libcrypto would slow every launch. */
#pragma once

#include "base/slice.h"

enum {
    SHA1_SIZE = 20,
    SHA256_SIZE = 32,
};

/* `size` is SHA1_SIZE or SHA256_SIZE, and chooses the function. */
void checksum_compute(struct slice content, size_t size, char *checksum);

/* Pads the content as MD5, SHA-1 and SHA-256 all do. `bits` is its length, in the digest's byte order. */
void checksum_add_blocks(uint32_t *state, void (*add_block)(uint32_t *, const char *), struct slice content,
                         uint64_t bits);
