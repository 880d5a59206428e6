/* The certificate authority that signs what the proxy shows to its clients. Only the keeper holds one. */
#pragma once

#include "base/error.h"
#include "base/url.h"

#include <time.h>

enum {
    DAY_SECONDS = 24 * 60 * 60,
    LEAF_LIFETIME_SECONDS = 30 * DAY_SECONDS,
    AUTHORITY_LIFETIME_SECONDS = 3650 * DAY_SECONDS,
    /* A stored CA with less than this left gets a new certificate. */
    AUTHORITY_RENEWAL_SECONDS = 365 * DAY_SECONDS,
};

/* Makes a CA that lives only in memory. Returns NULL on error. */
struct authority *authority_new(time_t now, struct error *error);
/* Loads the CA in `folder`/ca.pem, and makes that file first if it is missing. Returns NULL on error. */
struct authority *authority_open(const char *folder, time_t now, struct error *error);
void authority_free(struct authority *authority);

/* Near its expiry, gives the CA a new certificate for the same key and name, so that clients which trust
 * the old one keep working until that expires. */
bool authority_renew_if_due(struct authority *authority, time_t now, struct error *error);

void authority_append_certificate(const struct authority *authority, struct buffer *pem);
/* Returns the hash that is the certificate's file name in an OpenSSL hashed folder. */
unsigned long authority_subject_hash(const struct authority *authority);

/* Appends a server certificate and its private key, both DER. All leaves of one authority share a key. */
bool authority_mint(struct authority *authority, const struct host *host, time_t now,
                    struct buffer *certificate, struct buffer *key, struct error *error);
