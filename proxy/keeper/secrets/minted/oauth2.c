/* An OAuth2 access token, by client credentials or by a refresh token (RFC 6749, 4.4 and 6). */
#include "base/system.h"
#include "proxy/common/http/basic.h"
#include "proxy/keeper/secrets/minted/backends.h"
#include "proxy/keeper/secrets/minted/endpoint.h"
#include "proxy/keeper/secrets/minted/refresh_token.h"

/* RFC 6749, 2.3.1. */
static void add_client(const struct fetch *fetch, struct buffer *headers, struct buffer *form) {
    const struct minting *minting = &fetch->secret->minting;
    struct slice secret = buffer_slice(&fetch->inputs[INPUT_KEY]);
    if (minting->sends_secret_in_body || !secret.length) {
        form_add(form, SLICE("client_id"), slice_of(minting->client));
        if (secret.length)
            form_add(form, SLICE("client_secret"), secret);
        return;
    }
    AUTO_BUFFER struct buffer user = {0};
    AUTO_BUFFER struct buffer password = {.is_secret = true};
    form_encode(&user, slice_of(minting->client));
    form_encode(&password, secret);
    buffer_append(headers, SLICE("Authorization: "));
    basic_append(headers, buffer_slice(&user), buffer_slice(&password));
    buffer_append(headers, SLICE("\r\n"));
}

static bool fetch(struct fetch *fetch) {
    const struct minting *minting = &fetch->secret->minting;
    bool refreshes = fetch->secret->inputs[INPUT_REFRESH_TOKEN] != NULL;
    __attribute__((cleanup(refresh_token_close))) struct refresh_token refresh = {
        .text.is_secret = true, .lock = -1, .draft = -1};
    AUTO_BUFFER struct buffer headers = {.is_secret = true};
    AUTO_BUFFER struct buffer form = {.is_secret = true};
    AUTO_BUFFER struct buffer scope = {0};
    fetch->is_vital = refreshes;
    if (refreshes && !refresh_token_open(&refresh, fetch))
        return false;
    buffer_append(&headers, SLICE(FORM_HEADERS));
    form_add(&form, SLICE("grant_type"), refreshes ? SLICE("refresh_token") : SLICE("client_credentials"));
    if (refreshes)
        form_add(&form, SLICE("refresh_token"), buffer_slice(&refresh.text));
    append_joined(&scope, &minting->scopes);
    if (buffer_length(&scope))
        form_add(&form, SLICE("scope"), buffer_slice(&scope));
    vector_each (parameter, &minting->parameters) {
        struct slice value = slice_of(*parameter);
        struct slice name = slice_take_until(&value, '=');
        form_add(&form, name, value);
    }
    add_client(fetch, &headers, &form);

    AUTO_JSON json_t *reply = endpoint_post(fetch, minting->url, buffer_slice(&headers), buffer_slice(&form));
    struct slice successor = json_text(json_object_get(reply, "refresh_token"));
    return (!refreshes || !successor.length || refresh_token_store(&refresh, successor, &fetch->error)) &&
           endpoint_take_token(fetch, minting->url, reply, "access_token");
}

const struct backend oauth2_backend = {.fetch = fetch, .keep_ms = 30 * MINUTES};
