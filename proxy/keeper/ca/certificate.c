#include "proxy/keeper/ca/certificate.h"

#include "base/system.h"

#include <openssl/x509v3.h>

enum {
    CLOCK_SKEW_SECONDS = 24 * 60 * 60,
    COMMON_NAME_LIMIT = 64,
};

EVP_PKEY *certificate_new_key(void) {
    return EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
}

static bool add_name_part(X509 *certificate, int kind, const char *text) {
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), kind, MBSTRING_ASC,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool add_extension(X509 *certificate, X509 *issuer, int kind, const char *value) {
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    bool is_added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return is_added;
}

/* This avoids X509_set_pubkey(), which encodes the key and decodes it again, and so takes longer than all the
 * rest of making a certificate. */
static bool set_public_key(X509 *certificate, EVP_PKEY *key) {
    unsigned char *point = NULL;
    size_t length = EVP_PKEY_get1_encoded_public_key(key, &point);
    if (length &&
        X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate), OBJ_nid2obj(NID_X9_62_id_ecPublicKey),
                               V_ASN1_OBJECT, OBJ_nid2obj(NID_X9_62_prime256v1), point, (int)length))
        return true;
    OPENSSL_free(point);
    return false;
}

static bool fill_basics(X509 *certificate, EVP_PKEY *key, time_t now, long lifetime) {
    uint64_t serial = 0;
    random_fill(&serial, sizeof serial);
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           X509_time_adj(X509_getm_notBefore(certificate), -CLOCK_SKEW_SECONDS, &now) &&
           X509_time_adj(X509_getm_notAfter(certificate), lifetime, &now) &&
           set_public_key(certificate, key) &&
           add_extension(certificate, certificate, NID_subject_key_identifier, "hash");
}

static X509 *sign_if_filled(X509 *certificate, bool is_filled, X509 *issuer, EVP_PKEY *issuer_key) {
    if (is_filled && X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        X509_sign(certificate, issuer_key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    return NULL;
}

X509 *certificate_for_authority(EVP_PKEY *key, const X509_NAME *name, time_t now, long lifetime) {
    char new_name[] = "credproxy CA 00000000";
    random_hex(strchr(new_name, '0'), 8);
    X509 *certificate = memory_require(X509_new());
    bool is_filled =
        fill_basics(certificate, key, now, lifetime) &&
        (name ? X509_set_subject_name(certificate, name)
              : add_name_part(certificate, NID_commonName, new_name)) &&
        add_extension(certificate, certificate, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
        add_extension(certificate, certificate, NID_key_usage, "critical,keyCertSign,cRLSign");
    return sign_if_filled(certificate, is_filled, certificate, key);
}

X509 *certificate_for_host(const struct host *host, EVP_PKEY *key, X509 *issuer, EVP_PKEY *issuer_key,
                           time_t now, long lifetime) {
    /* A parsed host has no comma or other character that means something in this syntax. */
    AUTO_FREE char *alternative_name = memory_format("%s:%s", host->is_address ? "IP" : "DNS", host->name);
    X509 *certificate = memory_require(X509_new());
    bool is_filled =
        fill_basics(certificate, key, now, lifetime) &&
        add_name_part(certificate, NID_organizationName, "credproxy") &&
        (host->length > COMMON_NAME_LIMIT || add_name_part(certificate, NID_commonName, host->name)) &&
        add_extension(certificate, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
        add_extension(certificate, issuer, NID_key_usage, "critical,digitalSignature") &&
        add_extension(certificate, issuer, NID_ext_key_usage, "serverAuth") &&
        add_extension(certificate, issuer, NID_authority_key_identifier, "keyid:always") &&
        add_extension(certificate, issuer, NID_subject_alt_name, alternative_name);
    return sign_if_filled(certificate, is_filled, issuer, issuer_key);
}
