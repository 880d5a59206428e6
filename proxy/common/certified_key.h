/* Our own certificates in TLS: a client's towards an origin, and a `listen` address's. */
#pragma once

#include "base/slice.h"

#include <openssl/ssl.h>

/* A zeroed one is empty. */
struct certified_key {
    X509 *certificate;
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
};

/* Both are PEM; if `key` is empty, it is among the certificates. Returns a static description of the problem,
 * or NULL. The caller frees the result either way. */
const char *certified_key_read(struct slice certificates, struct slice key, struct certified_key *result);
const char *certified_key_use(const struct certified_key *certified, SSL *session);
void certified_key_free(struct certified_key *certified);

#define AUTO_CERTIFIED __attribute__((cleanup(certified_key_free)))
