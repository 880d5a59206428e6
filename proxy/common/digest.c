#include "proxy/common/digest.h"

#include "base/memory.h"
#include "base/system.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <pthread.h>

static EVP_MD *sha256;

static void fetch_algorithm(void) {
    sha256 = memory_require(EVP_MD_fetch(NULL, "SHA256", NULL));
}

/* The algorithm is fetched once, since that costs more than hashing a token. */
static const EVP_MD *algorithm(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_algorithm);
    return sha256;
}

struct digest digest_of(struct slice text) {
    struct digest digest;
    memory_require(EVP_Digest(text.data, text.length, (unsigned char *)digest.bytes, NULL, algorithm(), NULL)
                       ? &digest
                       : NULL);
    return digest;
}

struct digest digest_keyed(struct slice key, struct slice text) {
    struct digest digest;
    memory_require(HMAC(algorithm(), key.data, (int)key.length, (const unsigned char *)text.data, text.length,
                        (unsigned char *)digest.bytes, NULL));
    return digest;
}

struct digest_text digest_as_text(struct digest digest) {
    struct digest_text text;
    hex_encode(text.hex, digest.bytes, DIGEST_SIZE);
    return text;
}
