#include "proxy/keeper/secrets/minted/endpoint.h"

#include "base/file.h"
#include "base/system.h"
#include "certs/openssl.h"
#include "proxy/keeper/secrets/fetch/blocking_http.h"
#include "proxy/keeper/secrets/fetch/value.h"

#include <openssl/pem.h>

#define STATUS_KEY "credproxy status"

enum {
    TIMEOUT_MS = 15 * SECONDS
};

void form_encode(struct buffer *out, struct slice text) {
    buffer_append_percent_encoded(out, text, "-._~");
}

void form_add(struct buffer *form, struct slice name, struct slice value) {
    buffer_append(form, buffer_length(form) ? SLICE("&") : SLICE(""));
    form_encode(form, name);
    buffer_append_byte(form, '=');
    form_encode(form, value);
}

void append_joined(struct buffer *out, const string_vector *words) {
    vector_each (word, words)
        buffer_append_format(out, "%s%s", word == words->items ? "" : " ", *word);
}

/* Some token endpoints answer with a URL-encoded form in place of JSON. */
static json_t *read_form(struct buffer *body) {
    json_t *object = json_object();
    for (struct slice rest = slice_trim(buffer_slice(body)); rest.length;) {
        struct slice value = slice_take_until(&rest, '&');
        struct slice name = slice_take_until(&value, '=');
        AUTO_FREE char *key = memory_format("%.*s", SLICE_ARGS(name));
        json_object_set_new(object, key,
                            json_stringn(value.data, percent_decode((char *)value.data, value.length)));
    }
    return object;
}

json_t *endpoint_post(struct fetch *fetch, const char *text, struct slice headers, struct slice body) {
    const struct policy *policy = fetch->policy;
    struct url url;
    const char *problem = url_parse(slice_of(text), &url);
    if (problem || (url.origin.scheme == SCHEME_HTTP && !host_is_local(&url.origin.host))) {
        error_set(&fetch->error, "%s", problem ? problem : "it is neither https:// nor on this machine");
        return NULL;
    }
    if (policy->upstream.ca && !file_require_regular(policy->upstream.ca, &fetch->error))
        return NULL;
    struct blocking_request request = {
        .method = "POST",
        .url = &url,
        .headers = headers,
        .body = body,
        .tls = memory_require(SSL_CTX_new(TLS_client_method())),
        .parent = host_is_local(&url.origin.host) ? NULL : policy_parent_for(policy, &url.origin),
        .parent_password = buffer_slice(&fetch->inputs[INPUT_PARENT_PASSWORD]),
        .deadline = clock_now() + TIMEOUT_MS};
    SSL_CTX_set_default_verify_paths(request.tls);
    if (policy->upstream.ca)
        SSL_CTX_load_verify_file(request.tls, policy->upstream.ca);
    AUTO_REPLY struct blocking_reply reply = {0};
    bool is_answered = blocking_http(&request, &reply, &fetch->error);
    SSL_CTX_free(request.tls);
    fetch->is_outage = !is_answered || reply.status == 429 || reply.status >= 500;
    if (!is_answered)
        return NULL;
    json_t *object = json_read(buffer_slice(&reply.body), 0);
    if (!json_is_object(object)) {
        json_decref(object);
        object = read_form(&reply.body);
    }
    json_object_set_new(object, STATUS_KEY, json_integer(reply.status));
    return object;
}

/* A server's error text could quote a secret that was sent. So it is shown only if it contains none of the
 * inputs, and no word long enough to be a token. */
static struct slice without_secrets(const struct fetch *fetch, struct slice text) {
    for (size_t i = 0; i < INPUT_COUNT; i++) {
        struct slice input = buffer_slice(&fetch->inputs[i]);
        if (input.length && memmem(text.data, text.length, input.data, input.length))
            return SLICE("");
    }
    for (struct slice rest = text, word; (word = slice_take_word(&rest, " _")).length;)
        if (word.length > 16)
            return SLICE("");
    return slice_first(text, 200);
}

bool endpoint_take_token(struct fetch *fetch, const char *url, const json_t *reply, const char *key) {
    struct slice token = json_text(json_object_get(reply, key));
    json_int_t status = json_integer_value(json_object_get(reply, STATUS_KEY));
    const json_t *said = json_object_get(reply, json_object_get(reply, "error") ? "error" : "message");
    if (reply && (status / 100 != 2 || !token.length))
        error_set(&fetch->error, "status %d, and no token: %.*s %.*s", (int)status,
                  SLICE_ARGS(without_secrets(fetch, json_text(said))),
                  SLICE_ARGS(without_secrets(fetch, json_text(json_object_get(reply, "error_description")))));
    if (status / 100 != 2 || !token.length)
        return fail_within(&fetch->error, "the token endpoint %.*s", (int)strcspn(url, "?"), url);
    const json_t *lifetime = json_object_get(reply, "expires_in");
    uint64_t seconds = json_number_value(lifetime) > 0 && json_number_value(lifetime) < UINT32_MAX
                           ? (uint64_t)json_number_value(lifetime)
                           : 0;
    if (json_is_string(lifetime) && !slice_to_number(json_text(lifetime), UINT32_MAX, &seconds))
        seconds = 0;
    fetch->lifetime_ms = seconds
                             ? seconds * SECONDS
                             : milliseconds_until(json_string_value(json_object_get(reply, "expires_at")));
    buffer_append(&fetch->value, token);
    return true;
}

bool jwt_sign(struct slice claims, struct slice key_pem, struct buffer *out, struct error *error) {
    AUTO_BUFFER struct buffer signed_part = {0};
    buffer_append_base64url(&signed_part, SLICE("{\"alg\":\"RS256\",\"typ\":\"JWT\"}"));
    buffer_append_byte(&signed_part, '.');
    buffer_append_base64url(&signed_part, claims);

    AUTO_BIO BIO *input = bio_reading(key_pem);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, "");
    EVP_MD_CTX *signer = memory_require(EVP_MD_CTX_new());
    unsigned char signature[1024];
    size_t length = sizeof signature;
    bool is_signed =
        key && EVP_PKEY_is_a(key, "RSA") && EVP_DigestSignInit(signer, NULL, EVP_sha256(), NULL, key) == 1 &&
        EVP_DigestSign(signer, signature, &length, (const unsigned char *)buffer_slice(&signed_part).data,
                       buffer_length(&signed_part)) == 1;
    EVP_MD_CTX_free(signer);
    EVP_PKEY_free(key);
    if (!is_signed)
        return fail(error, "its private key is not an unencrypted RSA key in PEM (%s)", openssl_problem());
    buffer_append_format(out, "%s.", buffer_string(&signed_part));
    buffer_append_base64url(out, (struct slice){(const char *)signature, length});
    return true;
}
