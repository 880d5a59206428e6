#include "proxy/secrets/vault_client.h"

#include "base/system.h"
#include "certs/openssl.h"
#include "conf/locations.h"
#include "proxy/secrets/backend.h"
#include "proxy/secrets/blocking_http.h"
#include "proxy/upstream/trust.h"

#include <glob.h>
#include <openssl/err.h>
#include <unistd.h>

enum {
    DEFAULT_TIMEOUT_MS = 10 * SECONDS
};

struct vault_client {
    struct url url;
    struct host server_name;
    struct buffer headers;
    SSL_CTX *tls;
    uint64_t deadline;
    json_t *last_body;
};

/* The policy's value, else the variable's; NULL if both are missing or empty. */
static const char *setting(const char *from_policy, const char *variable) {
    const char *value = from_policy ? from_policy : getenv(variable);
    return value && *value ? value : NULL;
}

const char *vault_address(const struct vault_settings *settings) {
    const char *address = setting(setting(settings->address, "VAULT_AGENT_ADDR"), "VAULT_ADDR");
    return address ? address : "https://127.0.0.1:8200";
}

const char *vault_token_file(const struct vault_settings *settings, struct arena *arena) {
    if (settings->token_file || setting(NULL, "VAULT_TOKEN"))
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

static bool add_token(struct vault_client *client, const struct vault_settings *settings,
                      struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer token = {.is_secret = true};
    const char *file = vault_token_file(settings, &arena);
    if (file && (settings->token_file || access(file, F_OK) == 0)) {
        if (!secret_file_read(file, &token, error))
            return false;
    } else if (setting(NULL, "VAULT_TOKEN")) {
        buffer_append(&token, slice_of(getenv("VAULT_TOKEN")));
    } else {
        /* An agent may add a token of its own. */
        return setting(NULL, "VAULT_AGENT_ADDR") ||
               fail(error, "there is no token: set vault.token_file or VAULT_TOKEN, or run `vault login`");
    }
    return add_header(client, "X-Vault-Token", buffer_slice(&token), error);
}

/* As in Vault's own client, a CA that is named replaces the system's roots. */
static bool load_roots(SSL_CTX *tls, const struct vault_settings *settings, struct error *error) {
    const char *file = setting(settings->ca, "VAULT_CACERT");
    const char *pem = setting(NULL, "VAULT_CACERT_BYTES");
    const char *folder = setting(NULL, "VAULT_CAPATH");
    X509_STORE *store = SSL_CTX_get_cert_store(tls);
    if (file)
        return SSL_CTX_load_verify_file(tls, file) ||
               fail(error, "cannot load the CA in %s: %s", file, openssl_problem());
    if (pem)
        return store_add_pem(store, slice_of(pem)) || fail(error, "VAULT_CACERT_BYTES has no certificate");
    if (!folder)
        return SSL_CTX_set_default_verify_paths(tls) || fail(error, "cannot load the system's roots");

    /* Not a hashed folder: any file in it counts. */
    AUTO_FREE char *pattern = memory_format("%s/*", folder);
    glob_t found = {0};
    int count = 0;
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        count += SSL_CTX_load_verify_file(tls, found.gl_pathv[i]);
    globfree(&found);
    ERR_clear_error();
    return count > 0 || fail(error, "VAULT_CAPATH (%s) has no certificate", folder);
}

static bool prepare_tls(struct vault_client *client, const struct vault_settings *settings,
                        struct error *error) {
    const char *name = setting(NULL, "VAULT_TLS_SERVER_NAME");
    const char *certificate = setting(NULL, "VAULT_CLIENT_CERT");
    const char *key = setting(NULL, "VAULT_CLIENT_KEY");
    client->server_name = client->url.origin.host;
    if (name && host_parse(slice_of(name), &client->server_name))
        return fail(error, "VAULT_TLS_SERVER_NAME is not a host name");
    client->tls = memory_require(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_default_passwd_cb_userdata(client->tls, ""); /* never prompt */
    if (certificate &&
        (SSL_CTX_use_certificate_chain_file(client->tls, certificate) != 1 ||
         SSL_CTX_use_PrivateKey_file(client->tls, key ? key : certificate, SSL_FILETYPE_PEM) != 1))
        return fail(error, "cannot load VAULT_CLIENT_CERT and VAULT_CLIENT_KEY: %s", openssl_problem());
    return load_roots(client->tls, settings, error);
}

static bool configure(struct vault_client *client, const struct vault_settings *settings,
                      struct error *error) {
    const char *problem = url_parse(slice_of(vault_address(settings)), &client->url);
    if (problem)
        return fail(error, "cannot use the address: %s", problem);
    const char *timeout = setting(NULL, "VAULT_CLIENT_TIMEOUT");
    uint64_t timeout_ms = DEFAULT_TIMEOUT_MS;
    if (timeout && !slice_to_milliseconds(slice_of(timeout), &timeout_ms))
        return fail(error, "VAULT_CLIENT_TIMEOUT is not a duration such as 30s");
    client->deadline = clock_now() + (timeout_ms ? timeout_ms : DEFAULT_TIMEOUT_MS);
    const char *namespace = setting(settings->namespace, "VAULT_NAMESPACE");
    return add_token(client, settings, error) &&
           (!namespace || add_header(client, "X-Vault-Namespace", slice_of(namespace), error)) &&
           (client->url.origin.scheme == SCHEME_HTTP || prepare_tls(client, settings, error));
}

struct vault_client *vault_client_new(const struct vault_settings *settings, struct error *error) {
    struct vault_client *client = memory_new(sizeof *client);
    client->headers.is_secret = true;
    if (configure(client, settings, error))
        return client;
    vault_client_free(client);
    return NULL;
}

void vault_client_free(struct vault_client *client) {
    if (!client)
        return;
    buffer_free(&client->headers);
    SSL_CTX_free(client->tls);
    json_decref(client->last_body);
    free(client);
}

bool vault_get(struct vault_client *client, const char *path, struct vault_reply *reply,
               struct error *error) {
    AUTO_BUFFER struct buffer text = {.is_secret = true};
    struct slice prefix = client->url.path;
    buffer_append_format(&text, "GET %.*s%sv1/", SLICE_ARGS(prefix),
                         prefix.data[prefix.length - 1] == '/' ? "" : "/");
    buffer_append_percent_encoded(&text, slice_of(path), "/-._~");
    buffer_append(&text, SLICE(" HTTP/1.1\r\nHost: "));
    origin_append_authority(&client->url.origin, &text);
    buffer_append_format(&text, "\r\nX-Vault-Request: true\r\nConnection: close\r\n%s\r\n",
                         buffer_string(&client->headers));

    struct blocking_request request = {&client->url.origin, buffer_slice(&text), NULL, client->deadline};
    if (client->tls) {
        request.tls = memory_require(SSL_new(client->tls));
        trust_expect_host(request.tls, &client->server_name);
    }
    AUTO_BUFFER struct buffer body = {.is_secret = true};
    bool is_answered = blocking_http(&request, &reply->status, &body, error);
    if (request.tls && SSL_get_verify_result(request.tls) != X509_V_OK) {
        struct error cause = *error;
        error_set(error, "%s; name its CA in vault.ca or VAULT_CACERT (VAULT_SKIP_VERIFY is never obeyed)",
                  cause.text);
    }
    SSL_free(request.tls);
    json_decref(client->last_body);
    client->last_body = reply->body = json_loadb(buffer_slice(&body).data, buffer_length(&body), 0, NULL);
    return is_answered;
}
