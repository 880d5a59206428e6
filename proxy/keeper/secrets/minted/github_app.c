/* A token for one installation of a GitHub App. */
#include "base/json_writer.h"
#include "base/system.h"
#include "proxy/keeper/secrets/minted/backends.h"
#include "proxy/keeper/secrets/minted/endpoint.h"

#include <time.h>

enum {
    CLOCK_SKEW_SECONDS = 60,
    JWT_LIFETIME_SECONDS = 8 * 60, /* GitHub takes at most ten minutes, by its own clock */
};

static void write_claims(const struct minting *minting, struct buffer *out) {
    struct json_writer json = {out};
    time_t now = time(NULL);
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "iss"), minting->client);
    json_write_signed(JSON_KEY(&json, "iat"), now - CLOCK_SKEW_SECONDS);
    json_write_signed(JSON_KEY(&json, "exp"), now + JWT_LIFETIME_SECONDS);
    json_end_object(&json);
}

/* The request's body limits the token to the repositories and permissions that the policy lists. */
static void write_body(const struct minting *minting, struct buffer *out) {
    struct json_writer json = {out};
    json_begin_object(&json);
    if (minting->scopes.count) {
        json_write_strings(JSON_KEY(&json, "repositories"), &minting->scopes);
    }
    if (minting->parameters.count) {
        json_begin_object(JSON_KEY(&json, "permissions"));
        vector_each (permission, &minting->parameters) {
            struct slice level = slice_of(*permission);
            struct slice name = slice_take_until(&level, '=');
            json_write_text(json_write_key(&json, name), level);
        }
        json_end_object(&json);
    }
    json_end_object(&json);
}

static bool fetch(struct fetch *fetch) {
    const struct minting *minting = &fetch->secret->minting;
    AUTO_BUFFER struct buffer headers = {.is_secret = true};
    AUTO_BUFFER struct buffer body = {0};
    AUTO_BUFFER struct buffer claims = {0};
    write_claims(minting, &claims);
    buffer_append(&headers, SLICE("Accept: application/vnd.github+json\r\nContent-Type: "
                                  "application/json\r\nAuthorization: Bearer "));
    if (!jwt_sign(buffer_slice(&claims), buffer_slice(&fetch->inputs[INPUT_KEY]), &headers, &fetch->error))
        return false;
    buffer_append(&headers, SLICE("\r\n"));
    write_body(minting, &body);
    AUTO_FREE char *url =
        memory_format("%s%sapp/installations/%s/access_tokens", minting->url,
                      slice_ends_with(slice_of(minting->url), SLICE("/")) ? "" : "/", minting->installation);
    AUTO_JSON json_t *reply = endpoint_post(fetch, url, buffer_slice(&headers), buffer_slice(&body));
    return endpoint_take_token(fetch, url, reply, "token");
}

const struct backend github_app_backend = {.fetch = fetch, .keep_ms = 30 * MINUTES};
