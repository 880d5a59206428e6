#include "proxy/common/certified_key.h"

#include "base/memory.h"
#include "certs/openssl.h"

#include <openssl/err.h>
#include <openssl/pem.h>

const char *certified_key_read(struct slice certificates, struct slice key, struct certified_key *result) {
    AUTO_BIO BIO *certificate_input = bio_reading(certificates);
    AUTO_BIO BIO *key_input = bio_reading(key.length ? key : certificates);
    result->certificate = PEM_read_bio_X509(certificate_input, NULL, NULL, "");
    result->key = PEM_read_bio_PrivateKey(key_input, NULL, NULL, "");
    result->chain = memory_require(sk_X509_new_null());
    for (X509 *issuer = NULL; (issuer = PEM_read_bio_X509(certificate_input, NULL, NULL, ""));)
        memory_require(sk_X509_push(result->chain, issuer) ? issuer : NULL);
    bool is_pair =
        result->certificate && result->key && X509_check_private_key(result->certificate, result->key);
    ERR_clear_error();
    if (!result->certificate)
        return "the certificate is not PEM";
    if (!result->key)
        return "the certificate's key is missing, encrypted or not PEM";
    return is_pair ? NULL : "the key is not the certificate's";
}

const char *certified_key_use(const struct certified_key *certified, SSL *session) {
    return SSL_use_cert_and_key(session, certified->certificate, certified->key, certified->chain, 1)
               ? NULL
               : openssl_problem();
}

void certified_key_free(struct certified_key *certified) {
    X509_free(certified->certificate);
    sk_X509_pop_free(certified->chain, X509_free);
    EVP_PKEY_free(certified->key);
    *certified = (struct certified_key){0};
}
