/* An access token for a Google service account (RFC 7523). */
#include "base/system.h"
#include "proxy/keeper/secrets/minted/backends.h"
#include "proxy/keeper/secrets/minted/endpoint.h"

#include <time.h>

#define AUDIENCE "https://oauth2.googleapis.com/token"

static bool fetch(struct fetch *fetch) {
    const struct minting *minting = &fetch->secret->minting;
    AUTO_JSON json_t *key = json_read(buffer_slice(&fetch->inputs[INPUT_KEY]), 0);
    const char *account = json_string_value(json_object_get(key, "client_email"));
    const char *url = json_string_value(json_object_get(key, "token_uri"));
    if (!account)
        return fail(&fetch->error, "the secret '%s' is not a service account's JSON key",
                    fetch->secret->inputs[INPUT_KEY]->name);
    AUTO_BUFFER struct buffer scope = {0};
    AUTO_BUFFER struct buffer assertion = {.is_secret = true};
    AUTO_BUFFER struct buffer form = {.is_secret = true};
    append_joined(&scope, &minting->scopes);
    json_int_t now = time(NULL);
    AUTO_JSON json_t *claims =
        json_pack("{s:s, s:s, s:s, s:I, s:I, s:s*}", "iss", account, "scope", buffer_string(&scope), "aud",
                  AUDIENCE, "iat", now, "exp", now + 3600, "sub", minting->subject);
    if (!jwt_sign(claims, json_text(json_object_get(key, "private_key")), &assertion, &fetch->error))
        return false;
    form_add(&form, SLICE("grant_type"), SLICE("urn:ietf:params:oauth:grant-type:jwt-bearer"));
    form_add(&form, SLICE("assertion"), buffer_slice(&assertion));
    AUTO_JSON json_t *reply =
        endpoint_post(fetch, url = url ? url : AUDIENCE, SLICE(FORM_HEADERS), buffer_slice(&form));
    return endpoint_take_token(fetch, url, reply, "access_token");
}

const struct backend google_backend = {fetch, 30 * MINUTES};
