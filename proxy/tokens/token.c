#include "proxy/tokens/token.h"

#include "base/memory.h"
#include "base/system.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <pthread.h>

#define TOKEN_PREFIX "cpx_"

static EVP_MD *sha256;

struct token token_generate(void) {
    struct token token = {TOKEN_PREFIX};
    size_t prefix = strlen(token.text);
    random_hex(token.text + prefix, sizeof token.text - prefix - 1);
    return token;
}

/* Looking the algorithm up costs more than hashing a token. */
static void fetch_algorithm(void) {
    sha256 = memory_require(EVP_MD_fetch(NULL, "SHA256", NULL));
}

struct token_digest token_digest(struct slice token) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_algorithm);
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    memory_require(EVP_Digest(token.data, token.length, bytes, NULL, sha256, NULL) ? bytes : NULL);
    struct token_digest digest;
    hex_encode(digest.hex, bytes, sizeof bytes);
    return digest;
}

bool token_is_in(struct slice text) {
    const char *start =
        text.length ? memmem(text.data, text.length, TOKEN_PREFIX, strlen(TOKEN_PREFIX)) : NULL;
    return start && (size_t)(text.data + text.length - start) >= sizeof(struct token) - 1;
}
