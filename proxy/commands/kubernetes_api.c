#include "proxy/commands/kubernetes_api.h"

#include "base/file.h"
#include "base/system.h"
#include "proxy/keeper/secrets/fetch/blocking_http.h"

#include <signal.h>
#include <stdlib.h>

#define ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"

enum {
    TOKEN_SIZE_LIMIT = 65536,
    CALL_LIMIT_MS = 30 * SECONDS,
};

static bool locate(struct arena *arena, const char *path, struct url *url, struct error *error) {
    const char *host = getenv("KUBERNETES_SERVICE_HOST");
    const char *port = getenv("KUBERNETES_SERVICE_PORT");
    if (!host || !port)
        return fail(error, "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must be set");
    host = strchr(host, ':') ? arena_format(arena, "[%s]", host) : host;
    const char *text = arena_format(arena, "https://%s:%s%s", host, port, path);
    return !url_parse_any(slice_of(text), url) || fail(error, "%s is no URL", text);
}

static bool send_request(const char *method, const char *path, const char *body, struct blocking_reply *reply,
                         struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer token = {.is_secret = true};
    AUTO_BUFFER struct buffer headers = {.is_secret = true};
    struct url url;
    if (!locate(&arena, path, &url, error) || !file_read(ACCOUNT "/token", TOKEN_SIZE_LIMIT, &token, error))
        return false;
    buffer_append_format(&headers, "Authorization: Bearer %.*s\r\n%s",
                         SLICE_ARGS(slice_trim(buffer_slice(&token))),
                         body ? "Content-Type: application/merge-patch+json\r\n" : "");
    struct blocking_request request = {method,
                                       &url,
                                       buffer_slice(&headers),
                                       slice_of(body),
                                       memory_require(SSL_CTX_new(TLS_client_method())),
                                       .deadline = clock_now() + CALL_LIMIT_MS};
    SSL_CTX_set_verify(request.tls, SSL_VERIFY_PEER, NULL);
    signal(SIGPIPE, SIG_IGN);
    bool is_answered = SSL_CTX_load_verify_file(request.tls, ACCOUNT "/ca.crt")
                           ? blocking_http(&request, reply, error)
                           : fail(error, "cannot read " ACCOUNT "/ca.crt");
    SSL_CTX_free(request.tls);
    return is_answered;
}

json_t *kubernetes_call(const char *method, const char *path, json_t *patch, struct error *error) {
    AUTO_FREE char *body = patch ? memory_require(json_dumps(patch, JSON_COMPACT)) : NULL;
    json_decref(patch);
    AUTO_REPLY struct blocking_reply reply = {0};
    if (send_request(method, path, body, &reply, error)) {
        json_t *object = json_loads(buffer_string(&reply.body), 0, NULL);
        if (object && (reply.status / 100 == 2 || (reply.status == 404 && strcmp(method, "DELETE") == 0)))
            return object;
        const char *message = json_string_value(json_object_get(object, "message"));
        error_set(error, "status %u: %s", reply.status, message ? message : "it gives no cause");
        json_decref(object);
    }
    error_add_context(error, "the API server, for %s %s", method, path);
    return NULL;
}
