#include "ssh/host_proof.h"

#include "ssh/key.h"
#include "ssh/wire.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

enum {
    HOST_CERTIFICATE = 2,
    NUMBER_SIZE_LIMIT = 16384 / 8 + 1,
    LEAST_RSA_BITS = 1024, /* as in OpenSSH */
};

static const struct algorithm {
    const char *key_type;
    const char *signature_type;
    const char *family;
    const char *digest;
    const char *curve;
    size_t field_count; /* the strings of a key, after its type */
} algorithms[] = {
    {"ssh-ed25519", "ssh-ed25519", "ED25519", NULL, NULL, 1},
    {"ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256", "EC", "SHA256", "P-256", 2},
    {"ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384", "EC", "SHA384", "P-384", 2},
    {"ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521", "EC", "SHA512", "P-521", 2},
    {"ssh-rsa", "rsa-sha2-256", "RSA", "SHA256", NULL, 2},
    {"ssh-rsa", "rsa-sha2-512", "RSA", "SHA512", NULL, 2},
};

/* A key, or the key at the start of a certificate (OpenSSH's PROTOCOL.certkeys). */
struct public_key {
    struct slice type; /* without a certificate's suffix */
    struct slice fields[2];
    struct slice packed_fields;
    bool is_certified;
    struct ssh_reader rest;
};

static bool read_key(struct slice bytes, struct public_key *key) {
    *key = (struct public_key){.rest = {bytes}};
    key->type = ssh_take_string(&key->rest);
    key->is_certified = slice_ends_with(key->type, SLICE(CERTIFICATE_SUFFIX));
    if (key->is_certified) {
        key->type.length -= strlen(CERTIFICATE_SUFFIX);
        ssh_take_string(&key->rest); /* the nonce */
    }
    for (const struct algorithm *known = algorithms; known < algorithms + COUNT_OF(algorithms); known++) {
        if (!slice_equals(key->type, slice_of(known->key_type)))
            continue;
        key->packed_fields = key->rest.rest;
        for (size_t i = 0; i < known->field_count; i++)
            key->fields[i] = ssh_take_string(&key->rest);
        key->packed_fields.length -= key->rest.rest.length;
        return key->is_certified ? !key->rest.is_short : ssh_is_whole(&key->rest);
    }
    return false;
}

static BIGNUM *number_of(struct slice bytes) {
    int length = bytes.length <= NUMBER_SIZE_LIMIT ? (int)bytes.length : 0;
    return memory_require(BN_bin2bn((const unsigned char *)bytes.data, length, NULL));
}

/* NULL if the fields make no key. */
static EVP_PKEY *load_key(const struct algorithm *algorithm, const struct public_key *key) {
    OSSL_PARAM_BLD *builder = memory_require(OSSL_PARAM_BLD_new());
    BIGNUM *exponent = number_of(key->fields[0]);
    BIGNUM *modulus = number_of(key->fields[1]);
    struct slice point = key->fields[algorithm->field_count - 1];
    if (algorithm->curve)
        OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, algorithm->curve, 0);
    if (strcmp(algorithm->family, "RSA") != 0)
        OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, point.data, point.length);
    else if (BN_num_bits(modulus) >= LEAST_RSA_BITS &&
             OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus))
        OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent);
    OSSL_PARAM *parameters = memory_require(OSSL_PARAM_BLD_to_param(builder));
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, algorithm->family, NULL);
    EVP_PKEY *loaded = NULL;
    if (context && EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &loaded, EVP_PKEY_PUBLIC_KEY, parameters);
    EVP_PKEY_CTX_free(context);
    OSSL_PARAM_free(parameters);
    OSSL_PARAM_BLD_free(builder);
    BN_free(exponent);
    BN_free(modulus);
    return loaded;
}

/* SSH has ECDSA's two numbers as strings (RFC 5656, 3.1.2), and OpenSSL wants DER. */
static void append_ecdsa_signature(struct slice pair, struct buffer *out) {
    struct ssh_reader reader = {pair};
    ECDSA_SIG *signature = memory_require(ECDSA_SIG_new());
    BIGNUM *r = number_of(ssh_take_string(&reader));
    ECDSA_SIG_set0(signature, r, number_of(ssh_take_string(&reader)));
    unsigned char *der = NULL;
    int length = i2d_ECDSA_SIG(signature, &der);
    if (length > 0 && ssh_is_whole(&reader))
        buffer_append(out, (struct slice){(const char *)der, (size_t)length});
    OPENSSL_free(der);
    ECDSA_SIG_free(signature);
}

static bool verify_with(const struct algorithm *algorithm, const struct public_key *key, struct slice value,
                        struct slice data) {
    AUTO_BUFFER struct buffer signature = {0};
    EVP_PKEY *loaded = load_key(algorithm, key);
    /* Some servers leave out an RSA signature's leading zeros (RFC 8332, 3). */
    size_t size = loaded && EVP_PKEY_is_a(loaded, "RSA") ? (size_t)EVP_PKEY_get_size(loaded) : 0;
    while (buffer_length(&signature) + value.length < size)
        buffer_append_byte(&signature, 0);
    if (algorithm->curve)
        append_ecdsa_signature(value, &signature);
    else
        buffer_append(&signature, value);
    EVP_MD_CTX *context = memory_require(EVP_MD_CTX_new());
    bool is_right =
        loaded && EVP_DigestVerifyInit_ex(context, NULL, algorithm->digest, NULL, NULL, loaded, NULL) == 1 &&
        EVP_DigestVerify(context, (const unsigned char *)buffer_slice(&signature).data,
                         buffer_length(&signature), (const unsigned char *)data.data, data.length) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(loaded);
    ERR_clear_error();
    return is_right;
}

bool host_proof_verify(struct slice key, struct slice signature, struct slice data) {
    struct public_key parsed;
    struct ssh_reader reader = {signature};
    struct slice type = ssh_take_string(&reader);
    struct slice value = ssh_take_string(&reader);
    if (!read_key(key, &parsed) || !ssh_is_whole(&reader))
        return false;
    for (const struct algorithm *known = algorithms; known < algorithms + COUNT_OF(algorithms); known++)
        if (slice_equals(parsed.type, slice_of(known->key_type)) &&
            slice_equals(type, slice_of(known->signature_type)))
            return verify_with(known, &parsed, value, data);
    return false;
}

/* `rest` is what follows the certificate's key. No critical option is defined for hosts. */
static bool is_certified(const struct ssh_login *login, struct slice certificate, struct ssh_reader rest,
                         uint64_t now) {
    ssh_take_number(&rest, 8); /* the serial */
    uint64_t kind = ssh_take_number(&rest, 4);
    ssh_take_string(&rest); /* the id */
    struct slice principals = ssh_take_string(&rest);
    uint64_t valid_after = ssh_take_number(&rest, 8);
    uint64_t valid_before = ssh_take_number(&rest, 8);
    struct slice critical_options = ssh_take_string(&rest);
    ssh_take_string(&rest); /* extensions */
    ssh_take_string(&rest); /* reserved */
    struct slice authority = ssh_take_string(&rest);
    struct slice signed_part = slice_first(certificate, certificate.length - rest.rest.length);
    struct slice signature = ssh_take_string(&rest);
    return ssh_is_whole(&rest) && kind == HOST_CERTIFICATE && !critical_options.length &&
           valid_after <= now && now < valid_before && ssh_list_has(principals, login->principal) &&
           ssh_list_has(login->authorities, authority) && !ssh_list_has(login->revoked, authority) &&
           host_proof_verify(authority, signature, signed_part);
}

bool host_proof_is_known(const struct ssh_login *login, struct slice key, uint64_t now) {
    AUTO_BUFFER struct buffer plain = {0};
    struct public_key parsed;
    if (!read_key(key, &parsed))
        return false;
    ssh_append_string(&plain, parsed.type);
    buffer_append(&plain, parsed.packed_fields);
    if (ssh_list_has(login->revoked, key) || ssh_list_has(login->revoked, buffer_slice(&plain)))
        return false;
    return ssh_list_has(login->host_keys, buffer_slice(&plain)) ||
           (parsed.is_certified && is_certified(login, key, parsed.rest, now));
}
