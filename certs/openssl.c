#include "certs/openssl.h"

#include <openssl/err.h>
#include <openssl/pem.h>

const char *openssl_problem(void) {
    const char *problem = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return problem ? problem : "unknown error";
}

void bio_cleanup(BIO **bio) {
    BIO_free_all(*bio);
}

BIO *bio_reading(struct slice bytes) {
    return memory_require(BIO_new_mem_buf(bytes.length ? bytes.data : "", (int)bytes.length));
}

struct slice bio_content(BIO *memory) {
    char *data = NULL;
    long length = BIO_get_mem_data(memory, &data);
    return (struct slice){data, (size_t)length};
}

bool store_add_pem(X509_STORE *store, struct slice pem) {
    AUTO_BIO BIO *input = bio_reading(pem);
    int count = 0;
    for (X509 *certificate = NULL; (certificate = PEM_read_bio_X509_AUX(input, NULL, NULL, ""));) {
        count += X509_STORE_add_cert(store, certificate);
        X509_free(certificate);
    }
    ERR_clear_error();
    return count > 0;
}

bool pem_copy_certificates(struct slice pem, struct buffer *out) {
    AUTO_BIO BIO *input = bio_reading(pem);
    AUTO_BIO BIO *output = memory_require(BIO_new(BIO_s_mem()));
    for (X509 *certificate = NULL; (certificate = PEM_read_bio_X509_AUX(input, NULL, NULL, ""));) {
        PEM_write_bio_X509_AUX(output, certificate);
        X509_free(certificate);
    }
    bool is_at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    buffer_append(out, bio_content(output));
    return is_at_end && bio_content(output).length > 0;
}
