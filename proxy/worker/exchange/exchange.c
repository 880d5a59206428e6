#include "proxy/worker/exchange/exchange.h"

#include "proxy/worker/context/counters.h"
#include "proxy/worker/exchange/refusal.h"
#include "proxy/worker/exchange/spending.h"
#include "proxy/worker/upstream/dial.h"

#include <stdlib.h>

static void release_stream(struct stream **slot) {
    struct stream *stream = *slot;
    if (!stream)
        return;
    *slot = NULL;
    stream->exchange = NULL;
    stream->operations->release(stream);
}

void exchange_leave_origin(struct exchange *exchange) {
    release_stream(&exchange->origin);
    task_cancel(&exchange->task);
    list_remove(&exchange->need.link);
    dial_free(exchange->dial);
    exchange->dial = NULL;
}

void exchange_free(struct exchange *exchange) {
    spending_end(exchange);
    exchange_leave_origin(exchange);
    release_stream(&exchange->client);
    deadline_cancel(&exchange->deadline);
    list_remove(&exchange->link);
    inspection_free(exchange->inspection);
    approval_withdraw(&exchange->approval);
    quota_return(&exchange->ticket);
    rate_withdraw(&exchange->rate);
    buffer_free(&exchange->upload.start);
    share_leave(&exchange->share);
    filter_chain_free(&exchange->reply.filters);
    exchange->tenant->counts.open--;
    counter_add(COUNTER_OPEN_REQUESTS, -1);
    tenant_release(exchange->tenant);
    free(exchange);
}

void exchange_record_allowed(struct exchange *exchange) {
    if (exchange->audit_state != AUDIT_UNDECIDED)
        return;
    exchange->audit_state = AUDIT_QUEUED;
    exchange->tenant->counts.allowed++;
    counter_add(COUNTER_DECISIONS + REASON_NONE, 1);
    audit_decision(&exchange->attempt, REASON_NONE, NULL);
}

void exchange_finish(struct exchange *exchange) {
    exchange->outcome.bytes_down = exchange->reply.bytes_sent;
    exchange->outcome.milliseconds = loop_now() - exchange->started;
    audit_outcome(&exchange->attempt, &exchange->outcome);
    counters_add_outcome(&exchange->outcome);
    exchange_free(exchange);
}

void exchange_fail(struct exchange *exchange, enum reason reason, const char *detail) {
    exchange_record_allowed(exchange);
    if (!exchange->outcome.status && reason != REASON_CLIENT_GONE) {
        refusal_send(exchange->client, exchange->attempt.id, reason, detail, 0);
        exchange->outcome.status = reasons[reason].status;
    }
    exchange->outcome.failure = reason;
    exchange->outcome.detail = detail;
    exchange_finish(exchange);
}

static void refuse(struct exchange *exchange, enum reason reason, const char *detail, uint64_t wait_ms) {
    if (exchange->phase != PHASE_DISCARDING) /* else it has been refused already */
        refusal_record(exchange->tenant, &exchange->attempt, reason, detail);
    if (reason != REASON_CLIENT_GONE)
        refusal_send(exchange->client, exchange->attempt.id, reason, detail, wait_ms);
    exchange_free(exchange);
}

void exchange_refuse(struct exchange *exchange, enum reason reason, const char *detail) {
    if (exchange->audit_state != AUDIT_UNDECIDED)
        exchange_fail(exchange, reason, detail);
    else
        refuse(exchange, reason, detail, 0);
}

void exchange_refuse_for_now(struct exchange *exchange, enum reason reason, uint64_t wait_ms) {
    refuse(exchange, reason, NULL, wait_ms);
}

void exchange_attach(struct exchange *exchange, struct stream **slot, struct stream *stream) {
    *slot = stream;
    stream->exchange = exchange;
    stream->events = &relay_events;
    if (stream->share)
        share_join(stream->share, exchange->tenant->budget);
}

static void on_task(struct task *task) {
    struct exchange *exchange = CONTAINER_OF(task, struct exchange, task);
    if (exchange->share.is_evicted)
        exchange_refuse(exchange, REASON_OVER_BUDGET, NULL);
    else
        phase_resume(exchange);
}

static void on_deadline(struct deadline *deadline) {
    phase_time_out(CONTAINER_OF(deadline, struct exchange, deadline));
}

static void evict(struct share *share) {
    task_schedule_urgent(&CONTAINER_OF(share, struct exchange, share)->task);
}

struct exchange *exchange_new(const struct message *request) {
    struct exchange *exchange = memory_resize(NULL, sizeof *exchange + request_copy_size(request));
    *exchange = (struct exchange){.share.evict = evict,
                                  .task.run = on_task,
                                  .deadline.expire = on_deadline,
                                  .started = loop_now(),
                                  .reply.filters.share = &exchange->share,
                                  .upload.has_ended = !request->has_body};
    exchange->request = request_copy(request, exchange->request_storage);
    return exchange;
}

struct message *exchange_request(struct exchange *exchange) {
    return &exchange->request;
}

struct url *exchange_url(struct exchange *exchange) {
    return &exchange->url;
}

static void enrol(struct exchange *exchange, struct stream *client, const struct target *target) {
    exchange->tenant = tenant_hold(target->tenant);
    list_append(&target->tenant->exchanges, &exchange->link);
    share_join(&exchange->share, target->tenant->budget);
    exchange_attach(exchange, &exchange->client, client);
    exchange->reply.client = client;
    exchange->reply.base = target->kind == TARGET_BASE_URL ? &exchange->url.origin : NULL;
    exchange->kind = target->kind == TARGET_TUNNEL ? EXCHANGE_TUNNEL : EXCHANGE_REQUEST;
    exchange->upload.has_ended &= exchange->kind == EXCHANGE_REQUEST;
    target->tenant->counts.open++;
    counter_add(COUNTER_OPEN_REQUESTS, 1);
    exchange->attempt = (struct attempt){.sandbox = target->tenant->name,
                                         .names = target->tenant->names,
                                         .via = target->via,
                                         .connection = target->connection,
                                         .method = slice_first(exchange->request.method, METHOD_LIMIT),
                                         .url = target->has_url ? &exchange->url : NULL,
                                         .rule = target->verdict.rule};
}

void exchange_start(struct exchange *exchange, struct stream *client, const struct target *target) {
    enrol(exchange, client, target);
    if (target->verdict.reason)
        exchange_refuse(exchange, target->verdict.reason, target->detail);
    else if (target->kind == TARGET_TUNNEL)
        admit_tunnel(exchange);
    else if (target->kind == TARGET_WEB_CONNECT)
        exchange_free(exchange); /* nothing leaves because of it; each request inside is judged and audited */
    else
        admit_request(exchange);
}

void exchanges_abort(struct tenant *tenant) {
    list_each (link, &tenant->exchanges)
        exchange_refuse(CONTAINER_OF(link, struct exchange, link), REASON_ACCESS_ENDED, NULL);
}
