/* Decides whether the policy allows an exchange, by its URL, its body and its quotas. */
#include "conf/judging/judge.h"
#include "proxy/worker/auth/form.h"
#include "proxy/worker/auth/type.h"
#include "proxy/worker/exchange/refusal.h"
#include "proxy/worker/exchange/spending.h"

#include <string.h>

enum {
    WHOLE_BODY_LIMIT = 32 * 1024 * 1024
};

void admit_within_rate(struct exchange *exchange) {
    struct rate_claim *claim = &exchange->rate;
    if (!rate_await(exchange->attempt.rule, exchange->tenant->name, claim, &exchange->task))
        phase_await(exchange, PHASE_RATE);
    else if (claim->reason)
        exchange_refuse_for_now(exchange, claim->reason, claim->wait_ms ? claim->wait_ms : 1);
    else
        route_start(exchange);
}

static void count_and_route(struct exchange *exchange) {
    if (quota_take(exchange->attempt.rule, exchange->tenant->name, &exchange->ticket))
        spending_admit(exchange);
    else
        exchange_refuse_for_now(exchange, REASON_CONCURRENT, 1);
}

/* Git reads the reply only after it has sent its whole request, so the refusal waits until then. */
static void answer_after_body(struct exchange *exchange) {
    struct inspection *inspection = exchange->inspection;
    if (exchange->phase != PHASE_DISCARDING)
        refusal_record(exchange->tenant, &exchange->attempt, inspection->reason,
                       buffer_string(&inspection->detail));
    if (!exchange->upload.has_ended) {
        upload_gather(exchange, PHASE_DISCARDING);
        return;
    }
    refusal_send_answer(exchange->client, inspection->answer_type, buffer_slice(&inspection->answer));
    exchange_free(exchange);
}

/* This and the checks below return false if the exchange now waits for more of its body, or has been refused
 * and freed. */
static bool pass_inspection(struct exchange *exchange) {
    struct inspection *inspection = exchange->inspection;
    if (!inspection->reason &&
        !inspect(inspection, buffer_slice(&exchange->upload.start), exchange->upload.has_ended)) {
        upload_gather(exchange, PHASE_GATHERING);
    } else if (buffer_length(&inspection->answer) && exchange->audit_state == AUDIT_UNDECIDED) {
        answer_after_body(exchange);
    } else if (inspection->reason) {
        exchange_refuse(exchange, inspection->reason, buffer_string(&inspection->detail));
    } else {
        exchange->reply.filters.options.listed_tools = inspection->may_list_tools ? inspection->rules : NULL;
        inspection_free(inspection);
        exchange->inspection = NULL;
        return true;
    }
    return false;
}

bool admit_whole_body(struct exchange *exchange, const char *limit) {
    const struct message *request = &exchange->request;
    if (buffer_length(&exchange->upload.start) > WHOLE_BODY_LIMIT ||
        (request->has_length && request->length > WHOLE_BODY_LIMIT))
        exchange_refuse(exchange, REASON_BODY_TOO_LARGE, limit);
    else if (!exchange->upload.has_ended)
        upload_gather(exchange, PHASE_GATHERING);
    else
        return true;
    return false;
}

static bool pass_auth_check(struct exchange *exchange, const struct auth *auth) {
    bool needs_body = false;
    const struct auth_method *method = auth_method(auth);
    const char *problem =
        method->check ? method->check(auth, &exchange->request, &exchange->url, &needs_body) : NULL;
    if (problem)
        exchange_refuse(exchange, REASON_UNSIGNABLE, problem);
    return !problem &&
           (!needs_body || admit_whole_body(exchange, "32 MiB, unless x-amz-content-sha256 gives its hash"));
}

static bool drop_form_credential(struct exchange *exchange, const struct auth *auth) {
    struct message *request = &exchange->request;
    if (!auth->form_field || !form_is_possible(request))
        return true;
    if (!admit_whole_body(exchange, "32 MiB for a form"))
        return false;
    const char *problem = form_remove_field(request, slice_of(auth->form_field), &exchange->upload.start);
    request->has_length = true;
    request->length = buffer_length(&exchange->upload.start);
    if (problem)
        exchange_refuse(exchange, REASON_UNREADABLE_BODY, problem);
    return !problem;
}

void admit_body(struct exchange *exchange) {
    const struct credential *credential = exchange->attempt.rule->credential;
    if ((!exchange->inspection || pass_inspection(exchange)) &&
        (!credential ||
         (pass_auth_check(exchange, &credential->auth) && drop_form_credential(exchange, &credential->auth))))
        count_and_route(exchange);
}

static void begin_checks(struct exchange *exchange) {
    const struct body_rules *rules = exchange->attempt.rule->body;
    if (rules) {
        exchange->inspection = memory_new(sizeof *exchange->inspection);
        *exchange->inspection =
            (struct inspection){.rules = rules, .request = &exchange->request, .url = &exchange->url};
    }
    admit_body(exchange);
}

/* Messages on a WebSocket are not read, so they could do what the rule forbids. */
static bool is_unfit_upgrade(const struct message *request, const struct rule *rule) {
    return request->upgrade &&
           (request->upgrade == UPGRADE_OTHER || request->has_body ||
            !slice_equals(request->method, SLICE("GET")) || rule->body || rule->refuses_websocket);
}

static struct verdict judge(const struct exchange *exchange) {
    const struct message *request = &exchange->request;
    struct slice overrides[FIELD_COUNT_LIMIT];
    size_t override_count = 0;
    vector_each (field, &request->fields)
        if (field->kind == FIELD_METHOD_OVERRIDE)
            overrides[override_count++] = field->value;
    struct verdict verdict = judge_request(exchange->tenant->profile->matcher, request->method,
                                           &exchange->url, overrides, override_count);
    if (!verdict.reason && is_unfit_upgrade(request, verdict.rule))
        verdict.reason = REASON_UPGRADE;
    return verdict;
}

static bool fits_budget(struct exchange *exchange) {
    return share_admit(&exchange->share, sizeof *exchange + request_copy_size(&exchange->request));
}

void admit_request(struct exchange *exchange) {
    struct verdict verdict = judge(exchange);
    exchange->attempt.rule = verdict.rule;
    if (verdict.reason || !fits_budget(exchange))
        exchange_refuse(exchange, verdict.reason ? verdict.reason : REASON_OVER_BUDGET, NULL);
    else
        begin_checks(exchange);
}

void admit_tunnel(struct exchange *exchange) {
    if (fits_budget(exchange))
        count_and_route(exchange);
    else
        exchange_refuse(exchange, REASON_OVER_BUDGET, NULL);
}

/* After a reload. */

static bool keeps(const struct credential *old, const struct credential *new) {
    return old && new ? strcmp(old->secret->name, new->secret->name) == 0 : old == new;
}

/* Bytes that were sent cannot be recalled, but no more are sent under a rule that has changed. */
static bool may_go_on(const struct exchange *exchange, const struct rule *new) {
    const struct rule *old = exchange->attempt.rule;
    bool has_new_checks = new->body && (!old->body || strcmp(old->body->text, new->body->text) != 0);
    if (exchange->phase != PHASE_RELAYING)
        return keeps(old->credential, new->credential); /* the audit line has named the secret */
    return (!old->credential || keeps(old->credential, new->credential)) &&
           (!old->certificate || keeps(old->certificate, new->certificate)) &&
           (exchange->up.is_done || !has_new_checks) && spending_may_go_on(exchange, new) &&
           peer_is_permitted(&exchange->origin->peer, &exchange->url.origin, new);
}

static void judge_again(struct exchange *exchange) {
    bool is_tunnel = exchange->kind == EXCHANGE_TUNNEL;
    struct verdict verdict =
        is_tunnel ? matcher_judge_tunnel(exchange->tenant->profile->matcher, &exchange->url.origin)
                  : judge(exchange);
    if (exchange->audit_state != AUDIT_UNDECIDED && (verdict.reason || !may_go_on(exchange, verdict.rule))) {
        exchange_fail(exchange, REASON_RULE_REMOVED, NULL);
        return;
    }
    exchange->attempt.rule = exchange->need.rule = verdict.rule;
    if (verdict.reason) {
        exchange_refuse(exchange, verdict.reason, NULL);
    } else if (exchange->phase == PHASE_RELAYING || exchange->phase == PHASE_DISCARDING) {
        const struct body_rules *rules = verdict.rule->body;
        exchange->reply.filters.options.listed_tools =
            exchange->reply.filters.options.listed_tools && rules && rules->kind == BODY_MCP ? rules : NULL;
        if (rules) /* a retry would send a body that the new rule has not checked */
            upload_forget(exchange);
        if (spending_reads_frames(exchange))
            socket_calls_ask_again(exchange);
    } else {
        spending_end(exchange);
        exchange_leave_origin(exchange);
        inspection_free(exchange->inspection);
        exchange->inspection = NULL;
        (is_tunnel ? count_and_route : begin_checks)(exchange);
    }
}

void exchanges_judge_again(struct tenant *tenant) {
    list_each (link, &tenant->exchanges)
        judge_again(CONTAINER_OF(link, struct exchange, link));
}
