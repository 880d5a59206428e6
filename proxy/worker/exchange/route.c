/* From an allowed request to a stream towards its origin: credentials, a connection, and the audit line. */
#include "proxy/worker/auth/credentials.h"
#include "proxy/worker/auth/type.h"
#include "proxy/worker/exchange/learning.h"
#include "proxy/worker/exchange/state.h"
#include "proxy/worker/upstream/dial.h"
#include "proxy/worker/worker.h"

enum {
    SECRET_TIMEOUT_MS = 30 * SECONDS,
    RESOLVE_TIMEOUT_MS = 20 * SECONDS,
    CONNECT_TIMEOUT_MS = 60 * SECONDS,
};

const struct credential *route_parent_credential(void) {
    const struct parent_settings *parent = worker_policy()->upstream.parent;
    return parent ? parent->credential : NULL;
}

static bool is_missing(const struct exchange *exchange, const struct credential *credential) {
    return credential && !credential_values(credential, exchange->tenant->name).version;
}

/* The steps, last first. */

static void find_route(struct exchange *exchange);

static void send_to_origin(struct exchange *exchange) {
    /* Either may have happened while we connected. */
    if (exchange->share.is_evicted)
        exchange_fail(exchange, REASON_OVER_BUDGET, NULL);
    else if (is_missing(exchange, exchange->attempt.rule->credential) ||
             (exchange->origin->is_to_parent && is_missing(exchange, route_parent_credential())))
        exchange_fail(exchange, REASON_SECRET, NULL);
    else
        relay_start(exchange);
}

static void after_connecting(struct exchange *exchange) {
    struct dial_failure failure = dial_failure(exchange->dial);
    if (failure.reason) {
        exchange_fail(exchange, failure.reason, failure.detail);
        return;
    }
    exchange_attach(exchange, &exchange->origin, dial_take_stream(exchange->dial));
    dial_free(exchange->dial);
    exchange->dial = NULL;
    task_cancel(&exchange->task);
    send_to_origin(exchange);
}

static void connect_to_origin(struct exchange *exchange) {
    exchange_await(exchange, after_connecting, CONNECT_TIMEOUT_MS, REASON_ORIGIN_TIMEOUT);
    dial_connect(exchange->dial);
}

static void after_auditing(struct exchange *exchange) {
    exchange->is_recorded = audit_is_written(exchange->audit_ticket);
    if (!exchange->is_recorded)
        exchange_fail(exchange, REASON_AUDIT, NULL);
    else if (exchange->origin)
        send_to_origin(exchange);
    else if (exchange->dial)
        connect_to_origin(exchange);
    else
        find_route(exchange);
}

/* No record, no request. */
static void audit_then_send(struct exchange *exchange) {
    if (exchange->attempt.rule == exchange->tenant->profile->open_rule)
        learning_note(exchange->tenant, exchange->request.method, &exchange->url);
    exchange_record_allowed(exchange);
    exchange->next_step = after_auditing;
    exchange->audit_ticket = audit_await_write(&exchange->task);
}

static void after_resolving(struct exchange *exchange) {
    struct dial_failure failure = dial_failure(exchange->dial);
    if (failure.reason == REASON_DNS || failure.reason == REASON_CONNECT)
        exchange_fail(exchange, failure.reason, failure.detail);
    else if (failure.reason)
        exchange_refuse(exchange, failure.reason, failure.detail);
    else if (exchange->is_recorded)
        connect_to_origin(exchange);
    else
        audit_then_send(exchange);
}

static void resolve(struct exchange *exchange) {
    exchange_await(exchange, after_resolving, RESOLVE_TIMEOUT_MS, REASON_DNS);
    exchange->dial = dial_new(&exchange->tenant->pool, &exchange->need);
}

static void find_route(struct exchange *exchange) {
    struct pool *pool = &exchange->tenant->pool;
    if (is_missing(exchange, exchange->attempt.rule->credential) ||
        is_missing(exchange, exchange->attempt.rule->certificate)) {
        exchange_refuse(exchange, REASON_SECRET, NULL);
        return;
    }
    struct stream *pooled = pool_take(pool, &exchange->need);
    exchange->is_origin_reused = pooled != NULL;
    if (pooled)
        exchange_attach(exchange, &exchange->origin, pooled);

    /* The line normally waits for the address guard's verdict. But a look-up can carry data too, so with a
     * log that is known to fail the line comes first. */
    if (pooled && exchange->is_recorded)
        send_to_origin(exchange);
    else if (pooled || (audit_is_failing() && !exchange->is_recorded))
        audit_then_send(exchange);
    else if (pool_wait(pool, &exchange->need))
        exchange_await(exchange, find_route, CONNECT_TIMEOUT_MS + RESOLVE_TIMEOUT_MS, REASON_ORIGIN_TIMEOUT);
    else
        resolve(exchange);
}

/* Some limits depend on the credential's value. False if the request was refused. */
static bool pass_credential_limits(struct exchange *exchange) {
    const struct credential *credential = exchange->attempt.rule->credential;
    const struct auth_method *method = credential ? auth_method(&credential->auth) : NULL;
    if (!method || !method->permits)
        return true;
    struct credential_values values = credential_values(credential, exchange->tenant->name);
    AUTO_BUFFER struct buffer why = {0};
    if (!values.version || method->permits(&credential->auth, values.parts, &exchange->request,
                                           &exchange->url, buffer_slice(&exchange->upload.start), &why))
        return true;
    exchange_refuse(exchange, REASON_AWS_LIMIT, buffer_string(&why));
    return false;
}

static void get_credentials(struct exchange *exchange) {
    const struct rule *rule = exchange->attempt.rule;
    const struct credential *credentials[] = {rule->credential, rule->certificate, route_parent_credential()};
    for (size_t i = 0; i < COUNT_OF(credentials); i++) {
        if (!credentials[i] || credential_await(credentials[i], exchange->tenant->name,
                                                exchange->secrets_moment, &exchange->task))
            continue;
        exchange_await(exchange, get_credentials, SECRET_TIMEOUT_MS, REASON_SECRET);
        return;
    }
    exchange->need.certificate_version =
        rule->certificate ? credential_values(rule->certificate, exchange->tenant->name).version : 0;
    if (pass_credential_limits(exchange))
        find_route(exchange);
}

static enum protocol choose_protocol(const struct exchange *exchange) {
    const struct message *request = &exchange->request;
    if (exchange->is_tunnel)
        return PROTOCOL_NONE;
    if (request->upgrade)
        return PROTOCOL_HTTP1;
    /* Without TLS there is no ALPN, but gRPC has only HTTP/2. */
    return request->is_http2 && exchange->url.origin.scheme == SCHEME_HTTP && request->takes_trailers &&
                   message_is_grpc(request)
               ? PROTOCOL_CLEAR_HTTP2
               : PROTOCOL_BEST;
}

void route_start(struct exchange *exchange) {
    exchange->secrets_moment = credentials_moment();
    exchange->need =
        (struct connection_need){&exchange->url.origin, exchange->attempt.rule, exchange->tenant->name,
                                 choose_protocol(exchange), .task = &exchange->task};
    get_credentials(exchange);
}

void route_retry(struct exchange *exchange) {
    if (exchange->origin->needs_http1)
        exchange->need.protocol = PROTOCOL_HTTP1;
    exchange->need.shuns_idle = true;
    exchange->need.shuns_shared = ++exchange->retries == RETRY_LIMIT;
    exchange_leave_origin(exchange);
    exchange->next_step = get_credentials;
    task_schedule(&exchange->task);
}
