#include "proxy/keeper/secrets/vault/client.h"

#include "base/file.h"
#include "base/system.h"
#include "certs/openssl.h"
#include "conf/model/locations.h"
#include "proxy/keeper/secrets/fetch/blocking_http.h"
#include "proxy/keeper/secrets/fetch/value.h"

#include <glob.h>
#include <openssl/err.h>
#include <unistd.h>

enum {
    DEFAULT_TIMEOUT_MS = 10 * SECONDS,
    REDIRECT_LIMIT = 3,
};

struct vault_client {
    struct url url;
    const struct vault_settings *settings;
    struct host server_name; /* of length 0 unless it is set */
    struct buffer headers;
    SSL_CTX *tls;
    uint64_t deadline;
    json_t *last_body;
};

const char *vault_setting(const char *from_policy, const char *name) {
    AUTO_FREE char *for_bao = memory_format("BAO_%s", name);
    AUTO_FREE char *for_vault = memory_format("VAULT_%s", name);
    const char *value = from_policy ? from_policy : getenv(for_bao);
    value = value ? value : getenv(for_vault);
    return value && *value ? value : NULL;
}

const char *vault_address(const struct vault_settings *settings) {
    const char *address = vault_setting(vault_setting(settings->address, "AGENT_ADDR"), "ADDR");
    return address ? address : "https://127.0.0.1:8200";
}

const char *vault_token_file(const struct vault_settings *settings, struct arena *arena) {
    if (settings->token_file || settings->login.method || vault_setting(NULL, "TOKEN"))
        return settings->token_file;
    const char *home = location_home(arena);
    return home ? arena_format(arena, "%s/.vault-token", home) : NULL; /* where `vault login` puts it */
}

static bool add_header(struct vault_client *client, const char *name, struct slice value,
                       struct error *error) {
    if (!secret_clean(&value, true, error))
        return fail_within(error, "cannot use the value for %s", name);
    buffer_append_format(&client->headers, "%s: %.*s\r\n", name, SLICE_ARGS(value));
    return true;
}

/* As in Vault's own client, a CA that is named replaces the system's roots. */
static bool load_roots(SSL_CTX *tls, const struct vault_settings *settings, struct error *error) {
    const char *file = vault_setting(settings->ca, "CACERT");
    const char *pem = vault_setting(NULL, "CACERT_BYTES");
    const char *folder = vault_setting(NULL, "CAPATH");
    X509_STORE *store = SSL_CTX_get_cert_store(tls);
    if (file)
        return file_require_regular(file, error) &&
               (SSL_CTX_load_verify_file(tls, file) ||
                fail(error, "cannot load the CA in %s: %s", file, openssl_problem()));
    if (pem)
        return store_add_pem(store, slice_of(pem)) || fail(error, "VAULT_CACERT_BYTES has no certificate");
    if (!folder)
        return SSL_CTX_set_default_verify_paths(tls) || fail(error, "cannot load the system's roots");

    /* Vault's CAPATH is not an OpenSSL hashed folder, so every file in it is loaded. */
    AUTO_FREE char *pattern = memory_format("%s/*", folder);
    glob_t found = {0};
    int count = 0;
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        count += file_require_regular(found.gl_pathv[i], &(struct error){0}) &&
                 SSL_CTX_load_verify_file(tls, found.gl_pathv[i]);
    globfree(&found);
    ERR_clear_error();
    return count > 0 || fail(error, "VAULT_CAPATH (%s) has no certificate", folder);
}

static bool prepare_tls(struct vault_client *client, const struct vault_settings *settings,
                        struct error *error) {
    const char *name = vault_setting(settings->server_name, "TLS_SERVER_NAME");
    const char *certificate = vault_setting(settings->client_certificate, "CLIENT_CERT");
    const char *key = vault_setting(settings->client_key, "CLIENT_KEY");

    if (name && host_parse(slice_of(name), &client->server_name))
        return fail(error, "Vault's server name is not a host name");
    client->tls = memory_require(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_default_passwd_cb_userdata(client->tls, ""); /* never prompt */
    if (certificate &&
        !(file_require_regular(certificate, error) && (!key || file_require_regular(key, error))))
        return false;
    if (certificate &&
        (SSL_CTX_use_certificate_chain_file(client->tls, certificate) != 1 ||
         SSL_CTX_use_PrivateKey_file(client->tls, key ? key : certificate, SSL_FILETYPE_PEM) != 1))
        return fail(error, "cannot load the client certificate and its key: %s", openssl_problem());
    return load_roots(client->tls, settings, error);
}

static bool configure(struct vault_client *client, const struct vault_settings *settings,
                      struct error *error) {
    const char *problem = url_parse(slice_of(vault_address(settings)), &client->url);
    if (problem)
        return fail(error, "cannot use the address: %s", problem);
    const char *timeout = vault_setting(NULL, "CLIENT_TIMEOUT");
    uint64_t timeout_ms = DEFAULT_TIMEOUT_MS;
    if (timeout && !slice_to_milliseconds(slice_of(timeout), &timeout_ms))
        return fail(error, "VAULT_CLIENT_TIMEOUT is not a duration such as 30s");
    client->deadline = clock_now() + (timeout_ms ? timeout_ms : DEFAULT_TIMEOUT_MS);
    const char *namespace = vault_setting(settings->namespace, "NAMESPACE");
    buffer_append(&client->headers, SLICE("X-Vault-Request: true\r\nContent-Type: application/json\r\n"));
    client->settings = settings;
    return (!namespace || add_header(client, "X-Vault-Namespace", slice_of(namespace), error)) &&
           (client->url.origin.scheme == SCHEME_HTTP || prepare_tls(client, settings, error));
}

struct vault_client *vault_client_new(const struct vault_settings *settings, struct error *error) {
    struct vault_client *client = memory_new(sizeof *client);
    client->headers.is_secret = true;
    if (configure(client, settings, error))
        return client;
    vault_client_free(&client);
    return NULL;
}

void vault_client_free(struct vault_client **slot) {
    struct vault_client *client = *slot;
    if (!client)
        return;
    buffer_free(&client->headers);
    SSL_CTX_free(client->tls);
    json_decref(client->last_body);
    free(client);
}

/* Follows the redirect by which a standby node points to the active one. A redirect from https:// to http://
 * is refused, since it would expose the token. */
static bool send_following(struct vault_client *client, struct blocking_request request,
                           struct blocking_reply *reply, struct error *error) {
    AUTO_BUFFER struct buffer location = {0};
    struct url next;
    for (int count = 0; blocking_http(&request, reply, error); count++) {
        if (reply->status != 307 && reply->status != 308)
            return true;
        enum scheme scheme = request.url->origin.scheme;
        buffer_free(&location);
        location = reply->location;
        buffer_free(&reply->body);
        reply->location = (struct buffer){0};
        if (count == REDIRECT_LIMIT || url_parse(buffer_slice(&location), &next) ||
            next.origin.scheme < scheme)
            return fail(error, "this node is a standby whose redirect loops, is no URL, or drops TLS; check "
                               "the api_addr of each node");
        if (next.origin.scheme == SCHEME_HTTPS && !client->tls &&
            !prepare_tls(client, client->settings, error))
            return false;
        request.url = &next;
        request.tls = client->tls;
    }
    if (reply->is_untrusted) {
        struct error cause = *error;
        error_set(error, "%s; name its CA in vault.ca or VAULT_CACERT (VAULT_SKIP_VERIFY is never obeyed)",
                  cause.text);
    }
    return false;
}

bool vault_call(struct vault_client *client, struct slice token, const char *path, struct slice body,
                struct vault_reply *reply, struct error *error) {
    AUTO_BUFFER struct buffer target = {0};
    AUTO_BUFFER struct buffer headers = {.is_secret = true};
    AUTO_REPLY struct blocking_reply answer = {0};
    struct url url = client->url;
    buffer_append_format(&target, "%.*s%sv1/", SLICE_ARGS(url.path),
                         slice_ends_with(url.path, SLICE("/")) ? "" : "/");
    buffer_append_percent_encoded(&target, slice_of(path), "/-._~");
    url.path = buffer_slice(&target);
    buffer_append(&headers, buffer_slice(&client->headers));
    if (token.length)
        buffer_append_format(&headers, "X-Vault-Token: %.*s\r\n", SLICE_ARGS(token));
    struct blocking_request request = {
        .method = body.length ? "POST" : "GET",
        .url = &url,
        .headers = buffer_slice(&headers),
        .body = body,
        .tls = client->tls,
        .server_name = client->server_name.length ? &client->server_name : NULL,
        .deadline = client->deadline,
    };
    bool is_answered = send_following(client, request, &answer, error);
    json_decref(client->last_body);
    client->last_body = json_read(buffer_slice(&answer.body), 0);
    *reply = (struct vault_reply){.status = is_answered ? answer.status : 0, .body = client->last_body};
    return is_answered;
}

bool vault_explain(const struct vault_reply *reply, struct error *error) {
    struct slice said = json_text(json_array_get(json_object_get(reply->body, "errors"), 0));
    if (reply->status == 403)
        return fail(error,
                    "permission denied (403): the token is wrong or expired, or its policy lacks this path");
    if (reply->status == 404 && json_find(reply->body, "data", "metadata", NULL))
        return fail(error, "its latest version is deleted (404)");
    if (reply->status == 404)
        return fail(error, "nothing is stored there (404)");
    return fail(error, "status %u%s%.*s", reply->status, said.length ? ": " : "",
                SLICE_ARGS(slice_first(slice_trim(said), 200)));
}

bool vault_is_out(const struct vault_reply *reply) {
    return reply->status == 0 || reply->status == 412 || reply->status == 429 || reply->status >= 472;
}
