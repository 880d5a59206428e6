#include "proxy/worker/exchange/exchange.h"

#include "proxy/worker/context/counters.h"
#include "proxy/worker/exchange/refusal.h"
#include "proxy/worker/exchange/state.h"
#include "proxy/worker/ingress/target.h"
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
    exchange->is_sent = false;
}

void exchange_free(struct exchange *exchange) {
    exchange_leave_origin(exchange);
    release_stream(&exchange->client);
    deadline_cancel(&exchange->deadline);
    list_remove(&exchange->link);
    inspection_free(exchange->inspection);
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
    if (exchange->is_audited)
        return;
    exchange->is_audited = true;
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
    if (!exchange->upload.is_discarding) /* else it has been refused already */
        refusal_record(exchange->tenant, &exchange->attempt, reason, detail);
    if (reason != REASON_CLIENT_GONE)
        refusal_send(exchange->client, exchange->attempt.id, reason, detail, wait_ms);
    exchange_free(exchange);
}

void exchange_refuse(struct exchange *exchange, enum reason reason, const char *detail) {
    if (exchange->is_audited)
        exchange_fail(exchange, reason, detail);
    else
        refuse(exchange, reason, detail, 0);
}

void exchange_refuse_for_now(struct exchange *exchange, enum reason reason, uint64_t wait_ms) {
    refuse(exchange, reason, NULL, wait_ms);
}

void exchange_await(struct exchange *exchange, void (*step)(struct exchange *), uint64_t limit,
                    enum reason if_late) {
    exchange->next_step = step;
    exchange->if_late = if_late;
    deadline_set(&exchange->deadline, limit);
}

void exchange_attach(struct exchange *exchange, struct stream **slot, struct stream *stream) {
    *slot = stream;
    stream->exchange = exchange;
    if (stream->share)
        share_join(stream->share, exchange->tenant->budget);
}

static void on_task(struct task *task) {
    struct exchange *exchange = CONTAINER_OF(task, struct exchange, task);
    if (exchange->share.is_evicted)
        exchange_refuse(exchange, REASON_OVER_BUDGET, NULL);
    else
        exchange->next_step(exchange);
}

static void on_deadline(struct deadline *deadline) {
    struct exchange *exchange = CONTAINER_OF(deadline, struct exchange, deadline);
    if (exchange->if_late == REASON_SECRET)
        exchange_refuse(exchange, REASON_SECRET, "its store is slow to answer");
    else if (exchange->if_late == REASON_LEDGER)
        exchange_refuse(exchange, REASON_LEDGER, NULL);
    else if (exchange->upload.is_gathering)
        exchange_refuse(exchange, REASON_CLIENT_TIMEOUT, NULL);
    else
        exchange_fail(exchange, exchange->if_late, exchange->if_late == REASON_DNS ? "no answer" : NULL);
}

static void evict(struct share *share) {
    task_schedule_urgent(&CONTAINER_OF(share, struct exchange, share)->task);
}

static struct exchange *exchange_new(const struct message *request) {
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

static void enrol(struct exchange *exchange, struct stream *client, const struct target *target) {
    exchange->tenant = tenant_hold(target->tenant);
    list_append(&target->tenant->exchanges, &exchange->link);
    share_join(&exchange->share, target->tenant->budget);
    exchange_attach(exchange, &exchange->client, client);
    exchange->reply.client = client;
    exchange->is_by_base_url = target->kind == TARGET_BASE_URL;
    exchange->is_tunnel = target->kind == TARGET_TUNNEL;
    exchange->upload.has_ended &= !exchange->is_tunnel;
    target->tenant->counts.open++;
    counter_add(COUNTER_OPEN_REQUESTS, 1);
    exchange->attempt = (struct attempt){.sandbox = target->tenant->name,
                                         .via = target->via,
                                         .method = slice_first(exchange->request.method, METHOD_LIMIT),
                                         .url = target->has_url ? &exchange->url : NULL};
}

enum admission exchange_begin(struct ingress *ingress, struct stream *client, const struct message *request) {
    struct exchange *exchange = exchange_new(request);

    struct target target = target_find(ingress, &exchange->request, &exchange->url);
    enrol(exchange, client, &target);
    ingress_claim(ingress, target.tenant);
    exchange->attempt.rule = target.verdict.rule;
    if (target.verdict.reason) {
        exchange_refuse(exchange, target.verdict.reason, target.detail);
    } else if (target.kind == TARGET_TUNNEL) {
        admit_tunnel(exchange, target.verdict);
    } else if (target.kind == TARGET_WEB_CONNECT) {
        /* Nothing leaves because of this CONNECT. Each request inside it is judged and audited. */
        ingress_redirect(ingress, VIA_CONNECT, target.tenant, &exchange->url.origin);
        exchange_free(exchange);
        return ADMISSION_CONNECT;
    } else {
        admit_request(exchange);
    }
    return ADMISSION_EXCHANGE;
}

void exchange_begin_tunnel(struct ingress *ingress, struct stream *client, struct verdict verdict) {
    struct exchange *exchange = exchange_new(&(struct message){.method = SLICE("CONNECT")});
    exchange->url = (struct url){ingress->origin, SLICE(""), SLICE("")};
    enrol(exchange, client,
          &(struct target){ingress->tenant, ingress_via_name(ingress), TARGET_TUNNEL, .has_url = true});
    /* A token may have ended since the CONNECT that showed it. */
    admit_tunnel(exchange, tenant_is_valid(ingress->tenant) ? verdict : (struct verdict){REASON_TOKEN});
}

void exchange_move(struct stream *from, struct stream *to) {
    struct exchange *exchange = from->exchange;
    exchange_attach(exchange, from == exchange->client ? &exchange->client : &exchange->origin, to);
    exchange->reply.client = exchange->client;
    to->peer = from->peer;
    from->exchange = NULL;
}

void exchange_reject(const struct ingress *ingress, struct stream *client, enum reason reason,
                     const char *detail) {
    char id[AUDIT_ID_SIZE];
    ingress_record_refusal(ingress, reason, detail, id);
    refusal_send(client, id, reason, detail, 0);
    client->operations->release(client);
}

void exchanges_abort(struct tenant *tenant) {
    list_each (link, &tenant->exchanges)
        exchange_refuse(CONTAINER_OF(link, struct exchange, link), REASON_ACCESS_ENDED, NULL);
}
