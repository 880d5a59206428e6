#include "netpolicy/git/checksum.h"
#include "tests/unit/support.h"

#include <openssl/sha.h>

Test(git_checksum, is_sha1_at_every_length) {
    uint64_t seed = 1;
    unsigned char content[300];
    for (size_t length = 0; length < sizeof content; length++) {
        char ours[CHECKSUM_SIZE];
        unsigned char theirs[CHECKSUM_SIZE];
        checksum_compute((struct slice){(const char *)content, length}, ours);
        cr_assert_arr_eq(ours, SHA1(content, length, theirs), CHECKSUM_SIZE);
        content[length] = (unsigned char)random_below(&seed, 256);
    }
}
