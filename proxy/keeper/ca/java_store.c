#include "proxy/keeper/ca/java_store.h"

#include "certs/openssl.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

enum {
    VERSION = 2,
    TRUSTED_CERTIFICATE = 2,
};

static void put_number(struct buffer *out, uint64_t number, unsigned width) {
    while (width--)
        buffer_append_byte(out, (char)(number >> 8 * width));
}

static void put_counted(struct buffer *out, struct slice bytes, unsigned width) {
    put_number(out, bytes.length, width);
    buffer_append(out, bytes);
}

static size_t put_entries(struct slice pem, struct buffer *out) {
    AUTO_BIO BIO *reader = bio_reading(pem);
    size_t count = 0;
    unsigned char *der = NULL;
    for (long length = 0; PEM_bytes_read_bio(&der, &length, NULL, PEM_STRING_X509, reader, NULL, NULL);
         OPENSSL_free(der)) {
        AUTO_FREE char *alias = memory_format("root-%zu", ++count);
        put_number(out, TRUSTED_CERTIFICATE, 4);
        put_counted(out, slice_of(alias), 2);
        put_number(out, 0, 8); /* when it was added */
        put_counted(out, SLICE("X.509"), 2);
        put_counted(out, (struct slice){(const char *)der, (size_t)length}, 4);
    }
    ERR_clear_error(); /* OpenSSL reports the end of the text as an error */
    return count;
}

void java_store_write(struct slice pem, struct buffer *store) {
    /* The checksum starts with the password in UTF-16 and a phrase that the format fixes. */
    const struct slice salt = SLICE("\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite");
    AUTO_BUFFER struct buffer entries = {0};
    AUTO_BUFFER struct buffer summed = {0};
    buffer_append(&summed, salt);
    put_number(&summed, 0xfeedfeed, 4);
    put_number(&summed, VERSION, 4);
    put_number(&summed, put_entries(pem, &entries), 4);
    buffer_append(&summed, buffer_slice(&entries));

    unsigned char sum[SHA_DIGEST_LENGTH] = {0};
    SHA1((const unsigned char *)buffer_slice(&summed).data, buffer_length(&summed), sum);
    buffer_append(store, slice_skip(buffer_slice(&summed), salt.length));
    buffer_append(store, (struct slice){(const char *)sum, sizeof sum});
}
