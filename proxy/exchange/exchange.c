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

/* The steps, last first. */

static void send_to_origin(struct exchange *exchange) {
    const struct credential *credential = exchange->attempt.rule->credential;
    if (credential && !credential_value(credential)) /* it was withdrawn while we connected */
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
    exchange->origin = dial_take_stream(exchange->dial, &exchange->tenant->pool);
    exchange->origin->exchange = exchange;
    dial_free(exchange->dial);
    exchange->dial = NULL;
    task_cancel(&exchange->task);
    send_to_origin(exchange);
}

static void connect_to_origin(struct exchange *exchange) {
    await(exchange, after_connecting, CONNECT_TIMEOUT_MS, REASON_ORIGIN_TIMEOUT);
    dial_connect(exchange->dial);
}

static void after_auditing(struct exchange *exchange) {
    if (!audit_is_written())
        exchange_fail(exchange, REASON_AUDIT, NULL);
    else if (exchange->origin)
        send_to_origin(exchange);
    else if (exchange->dial)
        connect_to_origin(exchange);
    else
        exchange_retry(exchange);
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
    exchange->dial = dial_new(&exchange->url.origin, exchange->attempt.rule, &exchange->task);
}

void exchange_retry(struct exchange *exchange) {
    release_stream(&exchange->origin);
    exchange->is_origin_reused = false;
    exchange->is_sent = false;
    if (!list_is_linked(&exchange->task.link)) /* else it awaits the audit log, and comes back here */
        resolve(exchange);
}

static void find_route(struct exchange *exchange) {
    const struct rule *rule = exchange->attempt.rule;
    if (rule->credential && !credential_value(rule->credential)) {
        refuse(exchange, REASON_SECRET, NULL);
        return;
    }
    exchange->origin = pool_take(&exchange->tenant->pool, &exchange->url.origin, rule);
    exchange->is_origin_reused = exchange->origin != NULL;
    if (exchange->origin)
        exchange->origin->exchange = exchange;
    /* The line normally waits for the address guard's verdict. But a look-up can carry data too, so with a
     * log that is known to fail the line comes first. */
    if (exchange->origin || audit_is_failing())
        audit_then_send(exchange);
    else
        resolve(exchange);
}

static void get_credential(struct exchange *exchange) {
    const struct credential *credential = exchange->attempt.rule->credential;
    if (!credential || credential_is_fresh(credential)) {
        find_route(exchange);
        return;
    }
    await(exchange, find_route, SECRET_TIMEOUT_MS, REASON_SECRET);
    credential_refresh(credential, &exchange->task);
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
    exchange->attempt.rule = verdict.rule;
    if (verdict.reason)
        refuse(exchange, verdict.reason, NULL);
    else
        get_credential(exchange);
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

static struct exchange *exchange_new(struct stream *client, const struct message *request) {
    struct exchange *exchange = memory_resize(NULL, sizeof *exchange + request_copy_size(request));
    *exchange = (struct exchange){.client = client,
                                  .task.run = on_task,
                                  .deadline.expire = on_deadline,
                                  .started = loop_now(),
                                  .reply.client = client,
                                  .up.is_done = !request->has_body};
    exchange->request = request_copy(request, exchange->request_storage);
    client->exchange = exchange;
    return exchange;
}

enum admission exchange_begin(struct ingress *ingress, struct stream *client, const struct message *request) {
    struct exchange *exchange = exchange_new(client, request);
    struct target target = target_find(ingress, &exchange->request, &exchange->url);
    exchange->tenant = tenant_hold(target.tenant);
    list_append(&target.tenant->exchanges, &exchange->link);
    exchange->attempt = (struct attempt){.sandbox = target.tenant->name,
                                         .via = target.via,
                                         .method = slice_first(exchange->request.method, METHOD_LIMIT),
                                         .url = target.has_url ? &exchange->url : NULL,
                                         .rule = target.verdict.rule};
    if (target.verdict.reason) {
        refuse(exchange, target.verdict.reason, target.detail);
    } else if (target.is_tunnel) {
        /* Nothing leaves because of a CONNECT. Each request inside it is judged and audited. */
        ingress_become_tunnel(ingress, target.tenant, &exchange->url.origin);
        destroy(exchange);
        return ADMISSION_TUNNEL;
    } else {
        judge(exchange);
    }
    return ADMISSION_EXCHANGE;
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
