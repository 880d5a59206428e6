/* A certificate with its chain and key that the proxy presents in TLS: as a client to an origin, or as the
 * server at a `listen` address. */
#pragma once

#include "base/slice.h"

#include <openssl/ssl.h>

/* A zeroed one is empty. */
struct certified_key {
    X509 *certificate;
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
};

/* Reads PEM. If `key` is empty, the key is looked for in `certificates`. Returns a static description of the
 * problem, or NULL. The caller frees the result either way. */
const char *certified_key_read(struct slice certificates, struct slice key, struct certified_key *result);
const char *certified_key_use(const struct certified_key *certified, SSL *session);
void certified_key_free(struct certified_key *certified);

#define AUTO_CERTIFIED __attribute__((cleanup(certified_key_free)))
