#include "base/checksum.h"
#include "tests/unit/support.h"

#include <openssl/sha.h>

Test(git_checksum, is_sha1_or_sha256_at_every_length) {
    uint64_t seed = 1;
    unsigned char content[300];
    for (size_t length = 0; length < sizeof content; length++) {
        char ours[SHA256_SIZE];
        unsigned char theirs[SHA256_SIZE];
        checksum_compute((struct slice){(const char *)content, length}, SHA1_SIZE, ours);
        cr_assert_arr_eq(ours, SHA1(content, length, theirs), SHA1_SIZE);
        checksum_compute((struct slice){(const char *)content, length}, SHA256_SIZE, ours);
        cr_assert_arr_eq(ours, SHA256(content, length, theirs), SHA256_SIZE);
        content[length] = (unsigned char)random_below(&seed, 256);
    }
}
