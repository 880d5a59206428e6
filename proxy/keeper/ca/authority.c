#include "proxy/keeper/ca/authority.h"

#include "base/file.h"
#include "certs/openssl.h"
#include "proxy/keeper/ca/certificate.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STORED_SIZE_LIMIT = 64 * 1024
};

struct authority {
    EVP_PKEY *key;
    X509 *certificate;
    EVP_PKEY *leaf_key;
    char *path; /* NULL for one that is not stored */
};

void authority_free(struct authority *authority) {
    if (!authority)
        return;
    EVP_PKEY_free(authority->key);
    X509_free(authority->certificate);
    EVP_PKEY_free(authority->leaf_key);
    free(authority->path);
    free(authority);
}

struct authority *authority_new(time_t now, struct error *error) {
    struct authority *authority = memory_new(sizeof *authority);
    authority->key = certificate_new_key();
    if (authority->key)
        authority->certificate =
            certificate_for_authority(authority->key, NULL, now, AUTHORITY_LIFETIME_SECONDS);
    if (authority->certificate)
        return authority;
    error_set(error, "cannot make a CA: %s", openssl_problem());
    authority_free(authority);
    return NULL;
}

/* Key and certificate share one file, so that no crash or race can leave a mismatched pair. */
static bool publish(const struct authority *authority, const char *path, bool replaces, struct error *error) {
    AUTO_BIO BIO *pem = memory_require(BIO_new(BIO_s_secmem()));
    if (!PEM_write_bio_X509(pem, authority->certificate) ||
        !PEM_write_bio_PrivateKey(pem, authority->key, NULL, NULL, 0, NULL, NULL))
        return fail(error, "cannot encode the CA: %s", openssl_problem());
    return (replaces ? file_replace : file_publish)(path, bio_content(pem), error);
}

static bool create_if_missing(const char *path, time_t now, struct error *error) {
    struct stat status;
    if (lstat(path, &status) == 0 || errno != ENOENT)
        return true;
    struct authority *fresh = authority_new(now, error);
    bool is_created = fresh && folder_make_parent(path, 0700, error) && publish(fresh, path, false, error);
    authority_free(fresh);
    return is_created;
}

static bool load(struct authority *authority, struct error *error) {
    AUTO_BUFFER struct buffer pem = {.is_secret = true};
    if (!file_read(authority->path, STORED_SIZE_LIMIT, &pem, error))
        return false;
    AUTO_BIO BIO *input = bio_reading(buffer_slice(&pem));
    authority->certificate = PEM_read_bio_X509(input, NULL, NULL, "");
    BIO_reset(input);
    authority->key = PEM_read_bio_PrivateKey(input, NULL, NULL, "");
    if (authority->certificate && authority->key &&
        X509_check_private_key(authority->certificate, authority->key))
        return true;
    return fail(error,
                "%s does not hold a certificate and its key (%s); restore it, or delete it for a new CA",
                authority->path, openssl_problem());
}

struct authority *authority_open(const char *folder, time_t now, struct error *error) {
    struct authority *authority = memory_new(sizeof *authority);
    authority->path = memory_format("%s/ca.pem", folder);
    if (create_if_missing(authority->path, now, error) && load(authority, error) &&
        authority_renew_if_due(authority, now, error))
        return authority;
    authority_free(authority);
    return NULL;
}

bool authority_renew_if_due(struct authority *authority, time_t now, struct error *error) {
    time_t horizon = now + AUTHORITY_RENEWAL_SECONDS;
    if (X509_cmp_time(X509_get0_notAfter(authority->certificate), &horizon) > 0)
        return true;
    X509 *renewed = certificate_for_authority(authority->key, X509_get_subject_name(authority->certificate),
                                              now, AUTHORITY_LIFETIME_SECONDS);
    if (!renewed)
        return fail(error, "cannot renew the CA: %s", openssl_problem());
    X509_free(authority->certificate);
    authority->certificate = renewed;
    if (!authority->path)
        return true;
    if (!publish(authority, authority->path, true, error))
        return false;
    log_line("renewed the CA's certificate; give clients outside sandboxes the output of `credproxy ca`");
    return true;
}

void authority_append_certificate(const struct authority *authority, struct buffer *pem) {
    AUTO_BIO BIO *output = memory_require(BIO_new(BIO_s_mem()));
    memory_require(PEM_write_bio_X509(output, authority->certificate) ? output : NULL);
    buffer_append(pem, bio_content(output));
}

unsigned long authority_subject_hash(const struct authority *authority) {
    return X509_subject_name_hash(authority->certificate);
}

bool authority_mint(struct authority *authority, const struct host *host, time_t now,
                    struct buffer *certificate, struct buffer *key, struct error *error) {
    if (!authority_renew_if_due(authority, now, error))
        return false;
    if (!authority->leaf_key)
        authority->leaf_key = certificate_new_key();
    X509 *leaf = authority->leaf_key ? certificate_for_host(host, authority->leaf_key, authority->certificate,
                                                            authority->key, now, LEAF_LIFETIME_SECONDS)
                                     : NULL;
    AUTO_BIO BIO *leaf_der = memory_require(BIO_new(BIO_s_mem()));
    AUTO_BIO BIO *key_der = memory_require(BIO_new(BIO_s_secmem()));
    bool is_minted = leaf && i2d_X509_bio(leaf_der, leaf) && i2d_PrivateKey_bio(key_der, authority->leaf_key);
    X509_free(leaf);
    if (!is_minted)
        return fail(error, "cannot make a certificate for %s: %s", host->name, openssl_problem());
    buffer_append(certificate, bio_content(leaf_der));
    buffer_append(key, bio_content(key_der));
    return true;
}
