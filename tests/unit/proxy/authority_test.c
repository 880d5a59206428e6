#include "certs/openssl.h"
#include "proxy/keeper/ca/authority.h"
#include "tests/unit/support.h"

#include <stdlib.h>
#include <unistd.h>

static bool is_trusted(struct authority *signer, struct slice root, time_t minted, time_t checked) {
    struct host host;
    struct error error;
    AUTO_BUFFER struct buffer der = {0};
    AUTO_BUFFER struct buffer key = {0};
    cr_assert_null(host_parse(SLICE("a.test"), &host));
    cr_assert(authority_mint(signer, &host, minted, &der, &key, &error));
    AUTO_BIO BIO *input = bio_reading(buffer_slice(&der));
    X509 *leaf = d2i_X509_bio(input, NULL);
    X509_STORE *store = X509_STORE_new();
    X509_STORE_CTX *check = X509_STORE_CTX_new();
    cr_assert(store_add_pem(store, root) && X509_STORE_CTX_init(check, store, leaf, NULL));
    X509_STORE_CTX_set_flags(check, X509_V_FLAG_X509_STRICT);
    X509_STORE_CTX_set_time(check, 0, checked);
    bool is_verified = X509_verify_cert(check) == 1;
    X509_STORE_CTX_free(check);
    X509_STORE_free(store);
    X509_free(leaf);
    return is_verified;
}

Test(authority, a_stored_ca_is_renewed_without_breaking_trust) {
    char folder[] = "/tmp/credproxy-test-XXXXXX";
    cr_assert_not_null(mkdtemp(folder));
    struct error error;
    const time_t start = time(NULL);
    const time_t late = start + AUTHORITY_LIFETIME_SECONDS - AUTHORITY_RENEWAL_SECONDS / 2;
    const time_t after = start + AUTHORITY_LIFETIME_SECONDS + DAY_SECONDS;
    AUTO_BUFFER struct buffer first = {0};
    AUTO_BUFFER struct buffer renewed = {0};

    struct authority *running = authority_open(folder, start, &error);
    cr_assert_not_null(running, "%s", error.text);
    authority_append_certificate(running, &first);
    cr_assert(is_trusted(running, buffer_slice(&first), start, start - 3600), "a slow clock");
    cr_assert(!is_trusted(running, buffer_slice(&first), start, start + LEAF_LIFETIME_SECONDS + 1));
    cr_assert(is_trusted(running, buffer_slice(&first), late, late), "the old certificate, after renewal");
    cr_assert(!is_trusted(running, buffer_slice(&first), after, after));

    struct authority *reopened = authority_open(folder, start, &error);
    cr_assert_not_null(reopened, "%s", error.text);
    authority_append_certificate(reopened, &renewed);
    cr_assert(is_trusted(running, buffer_slice(&renewed), after, after));

    authority_free(running);
    authority_free(reopened);
    AUTO_FREE char *path = memory_format("%s/ca.pem", folder);
    cr_assert(unlink(path) == 0 && rmdir(folder) == 0, "no other file is left");
}
