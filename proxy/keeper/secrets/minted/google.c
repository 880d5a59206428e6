/* An access token for a Google service account (RFC 7523). */
#include "base/json_writer.h"
#include "base/system.h"
#include "proxy/keeper/secrets/minted/backends.h"
#include "proxy/keeper/secrets/minted/endpoint.h"

#include <time.h>

#define AUDIENCE "https://oauth2.googleapis.com/token"

enum {
    JWT_LIFETIME_SECONDS = 3600
};

static void write_claims(const struct minting *minting, const char *account, struct buffer *out) {
    AUTO_BUFFER struct buffer scope = {0};
    append_joined(&scope, &minting->scopes);
    struct json_writer json = {out};
    time_t now = time(NULL);
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "iss"), account);
    json_write_text(JSON_KEY(&json, "scope"), buffer_slice(&scope));
    json_write_string(JSON_KEY(&json, "aud"), AUDIENCE);
    json_write_signed(JSON_KEY(&json, "iat"), now);
    json_write_signed(JSON_KEY(&json, "exp"), now + JWT_LIFETIME_SECONDS);
    if (minting->subject)
        json_write_string(JSON_KEY(&json, "sub"), minting->subject);
    json_end_object(&json);
}

static bool fetch(struct fetch *fetch) {
    const struct minting *minting = &fetch->secret->minting;
    AUTO_JSON json_t *key = json_read(buffer_slice(&fetch->inputs[INPUT_KEY]), 0);
    const char *account = json_string_value(json_object_get(key, "client_email"));
    const char *url = json_string_value(json_object_get(key, "token_uri"));
    if (!account)
        return fail(&fetch->error, "the secret '%s' is not a service account's JSON key",
                    fetch->secret->inputs[INPUT_KEY]->name);
    AUTO_BUFFER struct buffer claims = {0};
    AUTO_BUFFER struct buffer assertion = {.is_secret = true};
    AUTO_BUFFER struct buffer form = {.is_secret = true};
    write_claims(minting, account, &claims);
    if (!jwt_sign(buffer_slice(&claims), json_text(json_object_get(key, "private_key")), &assertion,
                  &fetch->error))
        return false;
    form_add(&form, SLICE("grant_type"), SLICE("urn:ietf:params:oauth:grant-type:jwt-bearer"));
    form_add(&form, SLICE("assertion"), buffer_slice(&assertion));
    AUTO_JSON json_t *reply =
        endpoint_post(fetch, url = url ? url : AUDIENCE, SLICE(FORM_HEADERS), buffer_slice(&form));
    return endpoint_take_token(fetch, url, reply, "access_token");
}

const struct backend google_backend = {.fetch = fetch, .keep_ms = 30 * MINUTES};
