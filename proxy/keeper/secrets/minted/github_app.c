/* A token for one installation of a GitHub App. */
#include "base/system.h"
#include "proxy/keeper/secrets/minted/backends.h"
#include "proxy/keeper/secrets/minted/endpoint.h"

#include <time.h>

enum {
    CLOCK_SKEW_SECONDS = 60,
    JWT_LIFETIME_SECONDS = 8 * 60, /* GitHub takes at most ten minutes, by its own clock */
};

static void append_narrowing(const struct minting *minting, struct buffer *out) {
    AUTO_JSON json_t *body = json_object();
    if (minting->scopes.count)
        json_object_set_new(body, "repositories", json_array());
    if (minting->parameters.count)
        json_object_set_new(body, "permissions", json_object());
    vector_each (name, &minting->scopes)
        json_array_append_new(json_object_get(body, "repositories"), json_string(*name));
    vector_each (permission, &minting->parameters) {
        AUTO_FREE char *name = memory_format("%.*s", (int)strcspn(*permission, "="), *permission);
        json_object_set_new(json_object_get(body, "permissions"), name,
                            json_string(*permission + strlen(name) + 1));
    }
    json_append(out, body);
}

static bool fetch(struct fetch *fetch) {
    const struct minting *minting = &fetch->secret->minting;
    AUTO_BUFFER struct buffer headers = {.is_secret = true};
    AUTO_BUFFER struct buffer body = {0};
    json_int_t now = time(NULL);
    AUTO_JSON json_t *claims = json_pack("{s:s, s:I, s:I}", "iss", minting->client, "iat",
                                         now - CLOCK_SKEW_SECONDS, "exp", now + JWT_LIFETIME_SECONDS);
    buffer_append(&headers, SLICE("Accept: application/vnd.github+json\r\nContent-Type: "
                                  "application/json\r\nAuthorization: Bearer "));
    if (!jwt_sign(claims, buffer_slice(&fetch->inputs[INPUT_KEY]), &headers, &fetch->error))
        return false;
    buffer_append(&headers, SLICE("\r\n"));
    append_narrowing(minting, &body);
    AUTO_FREE char *url =
        memory_format("%s%sapp/installations/%s/access_tokens", minting->url,
                      slice_ends_with(slice_of(minting->url), SLICE("/")) ? "" : "/", minting->installation);
    AUTO_JSON json_t *reply = endpoint_post(fetch, url, buffer_slice(&headers), buffer_slice(&body));
    return endpoint_take_token(fetch, url, reply, "token");
}

const struct backend github_app_backend = {fetch, 30 * MINUTES};
