/* Small conveniences around OpenSSL. */
#pragma once

#include "base/buffer.h"

#include <openssl/bio.h>
#include <openssl/x509.h>

/* OpenSSL's last error as static text. Clears its queue. */
const char *openssl_problem(void);

void bio_cleanup(BIO **bio);
#define AUTO_BIO __attribute__((cleanup(bio_cleanup)))
BIO *bio_reading(struct slice bytes); /* borrows them */
struct slice bio_content(BIO *memory);

/* Adds the PEM certificates to the store, up to a damaged one. False if it added none. */
bool store_add_pem(X509_STORE *store, struct slice pem);
/* Appends the certificates, and no key that the file has beside them. False if there are none, or one is
 * damaged. */
bool pem_copy_certificates(struct slice pem, struct buffer *out);
