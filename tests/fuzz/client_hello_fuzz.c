/* More bytes never change a verdict, and we find the name that OpenSSL finds. */
#include "proxy/worker/ingress/client_hello.h"
#include "tests/fuzz/fuzz.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

enum {
    NAME_OFFSET = 5 /* past the list's length, the name's type and its length */
};

static int compare_name(SSL *session, int *alert, void *ours) {
    const unsigned char *extension = NULL;
    size_t size = 0;
    bool is_named = SSL_client_hello_get0_ext(session, TLSEXT_TYPE_server_name, &extension, &size);
    assert(is_named == (ours != NULL));
    if (is_named) {
        struct host theirs;
        assert(size > NAME_OFFSET);
        assert(!host_parse(slice_skip((struct slice){(const char *)extension, size}, NAME_OFFSET), &theirs));
        assert(host_equals(&theirs, ours));
    }
    *alert = SSL_AD_HANDSHAKE_FAILURE;
    return SSL_CLIENT_HELLO_ERROR;
}

static void compare_with_openssl(struct slice input, struct host *name) {
    static SSL_CTX *context;
    if (!context)
        context = memory_require(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_client_hello_cb(context, compare_name, name);
    SSL *session = memory_require(SSL_new(context));
    SSL_set_bio(session, BIO_new_mem_buf(input.data, (int)input.length), BIO_new(BIO_s_null()));
    SSL_accept(session);
    SSL_free(session);
    ERR_clear_error();
}

void fuzz(struct slice input) {
    struct host name;
    enum hello_result result = client_hello_read(input, &name);
    if (result == HELLO_NAMED)
        fuzz_assert_canonical(&name);
    if (result == HELLO_NAMED || result == HELLO_NAMELESS)
        compare_with_openssl(input, result == HELLO_NAMED ? &name : NULL);

    uint64_t seed = fuzz_seed(input);
    struct slice start = slice_first(input, fuzz_below(&seed, input.length));
    AUTO_FREE char *exact = fuzz_copy(start);
    struct host early_name;
    enum hello_result early = client_hello_read((struct slice){exact, start.length}, &early_name);
    assert(early == HELLO_INCOMPLETE || early == result);
    assert(early != HELLO_NAMED || host_equals(&name, &early_name));
}
