#include "proxy/exchange/exchange.h"

#include "conf/judge.h"
#include "proxy/auth/credentials.h"
#include "proxy/exchange/refusal.h"
#include "proxy/exchange/state.h"
#include "proxy/upstream/dial.h"
#include "proxy/ways/target.h"
#include "proxy/worker/worker.h"

#include <stdlib.h>

enum {
    SECRET_TIMEOUT_MS = 30 * SECONDS,
    RESOLVE_TIMEOUT_MS = 20 * SECONDS,
    CONNECT_TIMEOUT_MS = 60 * SECONDS,
};

static void release_stream(struct stream **slot) {
    struct stream *stream = *slot;
    if (!stream)
        return;
    *slot = NULL;
    stream->exchange = NULL;
    stream->operations->release(stream);
}

static void destroy(struct exchange *exchange) {
    release_stream(&exchange->origin);
    release_stream(&exchange->client);
    task_cancel(&exchange->task);
    deadline_cancel(&exchange->deadline);
    list_remove(&exchange->link);
    list_remove(&exchange->wish.link);
    replay_drop(&exchange->replay, &exchange->share);
    share_leave(&exchange->share);
    dial_free(exchange->dial);
    reply_free(&exchange->reply);
    tenant_release(exchange->tenant);
    free(exchange);
}

static void record_allowed(struct exchange *exchange) {
    if (!exchange->is_audited)
        audit_decision(&exchange->attempt, REASON_NONE, NULL);
    exchange->is_audited = true;
}

void exchange_finish(struct exchange *exchange) {
    exchange->outcome.bytes_down = exchange->reply.bytes_sent;
    exchange->outcome.milliseconds = loop_now() - exchange->started;
    audit_outcome(&exchange->attempt, &exchange->outcome);
    destroy(exchange);
}

void exchange_fail(struct exchange *exchange, enum reason reason, const char *detail) {
    record_allowed(exchange);
    if (!exchange->outcome.status && reason != REASON_CLIENT_GONE) {
        refusal_send(exchange->client, exchange->attempt.id, reason, detail);
        exchange->outcome.status = reasons[reason].status;
    }
    exchange->outcome.failure = reason;
    exchange->outcome.detail = detail;
    exchange_finish(exchange);
}

static void refuse(struct exchange *exchange, enum reason reason, const char *detail) {
    if (exchange->is_audited) {
        exchange_fail(exchange, reason, detail);
        return;
    }
    refusal_record(exchange->tenant, &exchange->attempt, reason, detail);
    refusal_send(exchange->client, exchange->attempt.id, reason, detail);
    destroy(exchange);
}

static void await(struct exchange *exchange, void (*step)(struct exchange *), uint64_t limit,
                  enum reason if_late) {
    exchange->next_step = step;
    exchange->if_late = if_late;
    deadline_set(&exchange->deadline, limit);
}

static void attach(struct exchange *exchange, struct stream **slot, struct stream *stream) {
    *slot = stream;
    stream->exchange = exchange;
    if (stream->share)
        share_join(stream->share, exchange->tenant->budget);
}

static const struct credential *parent_credential(void) {
    const struct parent_settings *parent = worker_policy()->upstream.parent;
    return parent ? parent->credential : NULL;
}

static bool is_missing(const struct credential *credential) {
    return credential && !credential_value(credential);
}

/* The steps, last first. */

static void send_to_origin(struct exchange *exchange) {
    /* It may have been withdrawn while we connected. */
    if (is_missing(exchange->attempt.rule->credential) ||
        (exchange->origin->is_to_parent && is_missing(parent_credential())))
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
    attach(exchange, &exchange->origin, dial_take_stream(exchange->dial));
    dial_free(exchange->dial);
    exchange->dial = NULL;
    task_cancel(&exchange->task);
    send_to_origin(exchange);
}

static void connect_to_origin(struct exchange *exchange) {
    await(exchange, after_connecting, CONNECT_TIMEOUT_MS, REASON_ORIGIN_TIMEOUT);
    dial_connect(exchange->dial);
}

static void find_route(struct exchange *exchange);

static void after_auditing(struct exchange *exchange) {
    exchange->is_recorded = audit_is_written();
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
    record_allowed(exchange);
    exchange->next_step = after_auditing;
    audit_await_write(&exchange->task);
}

static void after_resolving(struct exchange *exchange) {
    struct dial_failure failure = dial_failure(exchange->dial);
    if (failure.reason == REASON_DNS || failure.reason == REASON_CONNECT)
        exchange_fail(exchange, failure.reason, failure.detail);
    else if (failure.reason)
        refuse(exchange, failure.reason, failure.detail);
    else if (exchange->is_audited)
        connect_to_origin(exchange);
    else
        audit_then_send(exchange);
}

static void resolve(struct exchange *exchange) {
    await(exchange, after_resolving, RESOLVE_TIMEOUT_MS, REASON_DNS);
    exchange->dial = dial_new(&exchange->tenant->pool, &exchange->wish);
}

static void find_route(struct exchange *exchange) {
    struct pool *pool = &exchange->tenant->pool;
    if (is_missing(exchange->attempt.rule->credential)) {
        refuse(exchange, REASON_SECRET, NULL);
        return;
    }
    struct stream *pooled = pool_take(pool, &exchange->wish);
    exchange->is_origin_reused = pooled != NULL;
    if (pooled)
        attach(exchange, &exchange->origin, pooled);

    /* The line normally waits for the address guard's verdict. But a look-up can carry data too, so with a
     * log that is known to fail the line comes first. */
    if (pooled && exchange->is_recorded)
        send_to_origin(exchange);
    else if (pooled || (audit_is_failing() && !exchange->is_recorded))
        audit_then_send(exchange);
    else if (pool_wait(pool, &exchange->wish))
        await(exchange, find_route, CONNECT_TIMEOUT_MS + RESOLVE_TIMEOUT_MS, REASON_ORIGIN_TIMEOUT);
    else
        resolve(exchange);
}

void exchange_retry(struct exchange *exchange) {
    if (exchange->origin->needs_http1)
        exchange->wish.protocol = PROTOCOL_HTTP1;
    exchange->wish.shuns_idle = true;
    exchange->wish.shuns_shared = ++exchange->retries == RETRY_LIMIT;
    release_stream(&exchange->origin);
    exchange->is_sent = false;
    if (exchange->is_recorded) { /* else it awaits the audit log, and goes on from there */
        exchange->next_step = find_route;
        task_schedule(&exchange->task);
    }
}

static void await_credential(struct exchange *exchange, const struct credential *credential,
                             void (*step)(struct exchange *)) {
    if (!credential || credential_is_fresh(credential)) {
        step(exchange);
        return;
    }
    await(exchange, step, SECRET_TIMEOUT_MS, REASON_SECRET);
    credential_refresh(credential, &exchange->task);
}

static void get_credential(struct exchange *exchange) {
    await_credential(exchange, exchange->attempt.rule->credential, find_route);
}

static enum protocol choose_protocol(const struct exchange *exchange) {
    const struct message *request = &exchange->request;
    if (exchange->is_tunnel)
        return PROTOCOL_NONE;
    if (request->upgrade)
        return PROTOCOL_HTTP1;
    /* Without TLS there is no ALPN, but gRPC has only HTTP/2. */
    return request->is_http2 && exchange->url.origin.scheme == SCHEME_HTTP && request->takes_trailers &&
                   message_is_enveloped(request)
               ? PROTOCOL_CLEAR_HTTP2
               : PROTOCOL_BEST;
}

/* A few bytes of HTTP/2 can stand for a large head, and its streams cost the client no socket. */
static bool fits_budget(struct exchange *exchange) {
    const struct message *request = &exchange->request;
    return !request->is_http2 || share_admit(&exchange->share, sizeof *exchange + request_copy_size(request));
}

static void obey(struct exchange *exchange, struct verdict verdict, const char *detail) {
    exchange->attempt.rule = verdict.rule;
    if (verdict.reason) {
        refuse(exchange, verdict.reason, detail);
        return;
    }
    exchange->wish = (struct wish){&exchange->url.origin, verdict.rule, choose_protocol(exchange),
                                   .task = &exchange->task};
    await_credential(exchange, parent_credential(), get_credential);
}

static bool is_unfit_upgrade(const struct message *request) {
    return request->upgrade == UPGRADE_OTHER ||
           (request->upgrade && (request->has_body || !slice_equals(request->method, SLICE("GET"))));
}

static void judge(struct exchange *exchange) {
    const struct message *request = &exchange->request;
    struct slice overrides[FIELD_COUNT_LIMIT];
    size_t override_count = 0;
    vector_each (field, &request->fields)
        if (field->kind == FIELD_METHOD_OVERRIDE)
            overrides[override_count++] = field->value;
    struct verdict verdict =
        judge_request(worker_policy(), request->method, &exchange->url, overrides, override_count);
    if (!verdict.reason && is_unfit_upgrade(request))
        verdict.reason = REASON_UPGRADE;
    if (!verdict.reason && !fits_budget(exchange))
        verdict.reason = REASON_OVER_BUDGET;
    obey(exchange, verdict, NULL);
}

static void on_task(struct task *task) {
    struct exchange *exchange = CONTAINER_OF(task, struct exchange, task);
    exchange->next_step(exchange);
}

static void on_deadline(struct deadline *deadline) {
    struct exchange *exchange = CONTAINER_OF(deadline, struct exchange, deadline);
    if (exchange->if_late == REASON_SECRET)
        refuse(exchange, REASON_SECRET, "its store is slow to answer");
    else
        exchange_fail(exchange, exchange->if_late, exchange->if_late == REASON_DNS ? "no answer" : NULL);
}

static void fail_over_budget(struct exchange *exchange) {
    exchange_fail(exchange, REASON_OVER_BUDGET, NULL);
}

static void evict(struct share *share) {
    struct exchange *exchange = CONTAINER_OF(share, struct exchange, share);
    exchange->next_step = fail_over_budget;
    task_schedule(&exchange->task);
}

static struct exchange *exchange_new(const struct message *request) {
    struct exchange *exchange = memory_resize(NULL, sizeof *exchange + request_copy_size(request));
    *exchange = (struct exchange){.share.evict = evict,
                                  .task.run = on_task,
                                  .deadline.expire = on_deadline,
                                  .started = loop_now(),
                                  .reply.share = &exchange->share,
                                  .up.is_done = !request->has_body};
    exchange->request = request_copy(request, exchange->request_storage);
    return exchange;
}

static void enrol(struct exchange *exchange, struct stream *client, const struct target *target) {
    exchange->tenant = tenant_hold(target->tenant);
    list_append(&target->tenant->exchanges, &exchange->link);
    share_join(&exchange->share, target->tenant->budget);
    attach(exchange, &exchange->client, client);
    exchange->reply.client = client;
    exchange->is_by_base_url = target->kind == TARGET_BASE_URL;
    exchange->is_tunnel = target->kind == TARGET_TUNNEL;
    exchange->up.is_done &= !exchange->is_tunnel;
    exchange->attempt = (struct attempt){.sandbox = target->tenant->name,
                                         .via = target->via,
                                         .method = slice_first(exchange->request.method, METHOD_LIMIT),
                                         .url = target->has_url ? &exchange->url : NULL};
}

enum admission exchange_begin(struct ingress *ingress, struct stream *client, const struct message *request) {
    struct exchange *exchange = exchange_new(request);
    struct target target = target_find(ingress, &exchange->request, &exchange->url);
    enrol(exchange, client, &target);
    if (target.verdict.reason || target.kind == TARGET_TUNNEL) {
        obey(exchange, target.verdict, target.detail);
    } else if (target.kind == TARGET_WEB_CONNECT) {
        /* Nothing leaves because of this CONNECT. Each request inside it is judged and audited. */
        ingress_redirect(ingress, WAY_CONNECT, target.tenant, &exchange->url.origin);
        destroy(exchange);
        return ADMISSION_CONNECT;
    } else {
        judge(exchange);
    }
    return ADMISSION_EXCHANGE;
}

void exchange_begin_tunnel(struct ingress *ingress, struct stream *client, struct verdict verdict) {
    struct exchange *exchange = exchange_new(&(struct message){.method = SLICE("CONNECT")});
    exchange->url = (struct url){ingress->origin, SLICE(""), SLICE("")};
    enrol(exchange, client,
          &(struct target){ingress->tenant, ingress_via(ingress), TARGET_TUNNEL, .has_url = true});
    /* A token may have ended since the CONNECT that showed it. */
    obey(exchange, tenant_is_valid(ingress->tenant) ? verdict : (struct verdict){REASON_TOKEN}, NULL);
}

void exchange_move(struct stream *from, struct stream *to) {
    struct exchange *exchange = from->exchange;
    attach(exchange, from == exchange->client ? &exchange->client : &exchange->origin, to);
    exchange->reply.client = exchange->client;
    from->exchange = NULL;
}

void exchange_reject(const struct ingress *ingress, struct stream *client, enum reason reason,
                     const char *detail) {
    char id[AUDIT_ID_SIZE];
    ingress_record_refusal(ingress, reason, detail, id);
    refusal_send(client, id, reason, detail);
    client->operations->release(client);
}

void exchanges_abort(struct tenant *tenant) {
    list_each (link, &tenant->exchanges)
        exchange_fail(CONTAINER_OF(link, struct exchange, link), REASON_ACCESS_ENDED, NULL);
}
