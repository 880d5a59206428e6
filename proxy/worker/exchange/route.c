/* From an allowed request to a stream towards its origin: credentials, a connection, and the audit line. */
#include "proxy/worker/auth/credentials.h"
#include "proxy/worker/auth/type.h"
#include "proxy/worker/context/config.h"
#include "proxy/worker/exchange/learning.h"
#include "proxy/worker/exchange/state.h"
#include "proxy/worker/upstream/dial.h"

const struct credential *route_parent_credential(void) {
    const struct parent_settings *parent = worker_policy()->upstream.parent;
    return parent ? parent->credential : NULL;
}

static bool is_missing(const struct exchange *exchange, const struct credential *credential) {
    return credential && !credential_values(credential, exchange->tenant->name).version;
}

/* The steps, last first. */

static void send_to_origin(struct exchange *exchange) {
    /* While we connected, the exchange may have been evicted or its secret lost. */
    if (exchange->share.is_evicted)
        exchange_fail(exchange, REASON_OVER_BUDGET, NULL);
    else if (is_missing(exchange, exchange->attempt.rule->credential) ||
             (exchange->origin->is_to_parent && is_missing(exchange, route_parent_credential())))
        exchange_fail(exchange, REASON_SECRET, NULL);
    else
        relay_start(exchange);
}

void route_after_connecting(struct exchange *exchange) {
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
    phase_await(exchange, PHASE_CONNECTING);
    dial_connect(exchange->dial);
}

void route_after_auditing(struct exchange *exchange) {
    if (!audit_is_written(exchange->audit_ticket)) {
        exchange_fail(exchange, REASON_AUDIT, NULL);
        return;
    }
    exchange->audit_state = AUDIT_WRITTEN;
    if (exchange->origin)
        send_to_origin(exchange);
    else if (exchange->dial)
        connect_to_origin(exchange);
    else
        route_find_connection(exchange);
}

/* A request is sent only after the log has its line. */
static void audit_then_send(struct exchange *exchange) {
    if (exchange->attempt.rule == exchange->tenant->profile->learn_rule)
        learning_note(exchange->tenant, exchange->request.method, &exchange->url);
    exchange_record_allowed(exchange);
    phase_await(exchange, PHASE_AUDITING);
    exchange->audit_ticket = audit_await_write(&exchange->task);
}

void route_after_resolving(struct exchange *exchange) {
    struct dial_failure failure = dial_failure(exchange->dial);
    if (failure.reason == REASON_DNS || failure.reason == REASON_CONNECT)
        exchange_fail(exchange, failure.reason, failure.detail);
    else if (failure.reason)
        exchange_refuse(exchange, failure.reason, failure.detail);
    else if (exchange->audit_state == AUDIT_WRITTEN)
        connect_to_origin(exchange);
    else
        audit_then_send(exchange);
}

static void resolve(struct exchange *exchange) {
    phase_await(exchange, PHASE_RESOLVING);
    exchange->dial = dial_new(&exchange->tenant->pool, &exchange->need);
}

void route_find_connection(struct exchange *exchange) {
    struct pool *pool = &exchange->tenant->pool;
    if (is_missing(exchange, exchange->attempt.rule->credential) ||
        is_missing(exchange, exchange->attempt.rule->certificate)) {
        exchange_refuse(exchange, REASON_SECRET, NULL);
        return;
    }
    struct stream *pooled = pool_take(pool, &exchange->need);
    if (pooled) {
        pooled->is_reused = true;
        exchange_attach(exchange, &exchange->origin, pooled);
    }

    /* The line normally waits for the address guard's verdict. But a look-up can carry data too, so with a
     * log that is known to fail the line comes first. */
    if (pooled && exchange->audit_state == AUDIT_WRITTEN)
        send_to_origin(exchange);
    else if (pooled || (audit_is_failing() && exchange->audit_state != AUDIT_WRITTEN))
        audit_then_send(exchange);
    else if (pool_wait(pool, &exchange->need))
        phase_await(exchange, PHASE_POOL);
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

void route_get_credentials(struct exchange *exchange) {
    const struct rule *rule = exchange->attempt.rule;
    const struct credential *credentials[] = {rule->credential, rule->certificate, route_parent_credential()};
    for (size_t i = 0; i < COUNT_OF(credentials); i++) {
        if (!credentials[i] || credential_await(credentials[i], exchange->tenant->name,
                                                exchange->secrets_moment, &exchange->task))
            continue;
        phase_await(exchange, PHASE_CREDENTIALS);
        return;
    }
    exchange->need.certificate_version =
        rule->certificate ? credential_values(rule->certificate, exchange->tenant->name).version : 0;
    if (pass_credential_limits(exchange))
        route_find_connection(exchange);
}

static enum protocol choose_protocol(const struct exchange *exchange) {
    const struct message *request = &exchange->request;
    if (exchange->kind == EXCHANGE_TUNNEL)
        return PROTOCOL_NONE;
    if (request->upgrade)
        return PROTOCOL_HTTP1;
    /* Without TLS there is no ALPN to negotiate HTTP/2. gRPC works over nothing else, so there we assume it.
     */
    return request->is_http2 && exchange->url.origin.scheme == SCHEME_HTTP && request->takes_trailers &&
                   message_is_grpc(request)
               ? PROTOCOL_CLEAR_HTTP2
               : PROTOCOL_BEST;
}

void route_start(struct exchange *exchange) {
    exchange->secrets_moment = credentials_moment();
    exchange->need = (struct connection_need){.origin = &exchange->url.origin,
                                              .rule = exchange->attempt.rule,
                                              .tenant = exchange->tenant->name,
                                              .protocol = choose_protocol(exchange),
                                              .task = &exchange->task};
    route_get_credentials(exchange);
}

void route_retry(struct exchange *exchange) {
    if (exchange->origin->needs_http1)
        exchange->need.protocol = PROTOCOL_HTTP1;
    exchange->need.avoids_idle = true;
    exchange->need.avoids_shared = ++exchange->retries == RETRY_LIMIT;
    exchange_leave_origin(exchange);
    phase_await(exchange, PHASE_CREDENTIALS);
    task_schedule(&exchange->task);
}
