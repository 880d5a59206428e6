/* Private to ca/: the contents of our certificates. They pass `openssl verify -x509_strict`. */
#pragma once

#include "base/url.h"

#include <openssl/x509.h>

/* On error, each returns NULL and sets OpenSSL's error. */
EVP_PKEY *certificate_new_key(void);
/* A NULL name gets a new, random one. */
X509 *certificate_for_authority(EVP_PKEY *key, const X509_NAME *name, time_t now, long lifetime);
X509 *certificate_for_host(const struct host *host, EVP_PKEY *key, X509 *issuer, EVP_PKEY *issuer_key,
                           time_t now, long lifetime);
