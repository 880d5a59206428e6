/* Decides whether the policy allows an exchange, by its URL, its body, a person's answer and its quotas. */
#include "conf/judging/guard.h"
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
    inspection_free(exchange->inspection);
    exchange->inspection = NULL;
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

static void refuse_inspected(struct exchange *exchange) {
    struct inspection *inspection = exchange->inspection;
    if (buffer_length(&inspection->answer) && exchange->audit_state == AUDIT_UNDECIDED)
        answer_after_body(exchange);
    else
        exchange_refuse(exchange, inspection->reason, buffer_string(&inspection->detail));
}

/* This and the checks below return false if the exchange now waits, or has been refused and freed. */
static bool pass_inspection(struct exchange *exchange) {
    struct inspection *inspection = exchange->inspection;
    if (inspection->has_passed && !inspection->reason)
        return true;
    if (!inspection->reason &&
        !inspect(inspection, buffer_slice(&exchange->upload.start), exchange->upload.has_ended)) {
        upload_gather(exchange, PHASE_GATHERING);
    } else if (inspection->reason) {
        refuse_inspected(exchange);
    } else {
        exchange->reply.filters.options.listed_tools = inspection->may_list_tools ? inspection->rules : NULL;
        return inspection->has_passed = true;
    }
    return false;
}

static bool is_body_over(const struct exchange *exchange, size_t limit) {
    const struct message *request = &exchange->request;
    return buffer_length(&exchange->upload.start) > limit || (request->has_length && request->length > limit);
}

bool admit_whole_body(struct exchange *exchange, const char *limit) {
    if (is_body_over(exchange, WHOLE_BODY_LIMIT))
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

/* A question shows the whole body, with two exceptions. The commands of a push fix its content by their
 * hashes. And what no rule allows can be approved for the whole sandbox, whatever its body is. */
static bool gather_for_question(struct exchange *exchange) {
    const struct inspection *inspection = exchange->inspection;
    bool may_stream =
        exchange->attempt.rule->asks == ASK_UNLISTED
            ? is_body_over(exchange, WHOLE_BODY_LIMIT) || message_is_grpc(&exchange->request)
            : inspection && inspection->actions.says_all && is_body_over(exchange, INSPECTED_SIZE_LIMIT);
    return may_stream || exchange->kind == EXCHANGE_TUNNEL ||
           admit_whole_body(exchange, "32 MiB for a request that needs approval");
}

/* The guard's verdict, as far as it takes no look-up. Nobody is asked about what it would refuse. */
static enum reason judge_address_early(const struct exchange *exchange) {
    const struct origin *origin = &exchange->url.origin;
    const struct rule *rule = exchange->attempt.rule;
    if (origin->host.is_address)
        return guard_judge(rule, origin->scheme, &origin->host.address, false);
    return guard_judge_unresolved(rule, origin) == REASON_METADATA_ADDRESS ? REASON_METADATA_ADDRESS
                                                                           : REASON_NONE;
}

static void refuse_unapproved(struct exchange *exchange, enum reason reason) {
    struct inspection *inspection = exchange->inspection;
    if (inspection && inspection_asks(inspection)) {
        inspection_refuse(inspection, reason, buffer_slice(&inspection->actions.headline));
        refuse_inspected(exchange);
    } else {
        exchange_refuse(exchange, reason, NULL);
    }
}

static bool pass_approval(struct exchange *exchange) {
    if (!exchange->attempt.rule->asks && !(exchange->inspection && inspection_asks(exchange->inspection))) {
        approval_withdraw(&exchange->approval); /* a reload may have made the question needless */
        return true;
    }
    if (exchange->inspection && exchange->inspection->actions.are_too_many) {
        inspection_refuse(exchange->inspection, REASON_BODY_TOO_LARGE,
                          SLICE("more refs, calls or arguments than one question can show"));
        refuse_inspected(exchange);
        return false;
    }
    if (!spending_begin(exchange)) /* nobody is asked about what no budget could hold */
        return false;
    enum reason refusal = judge_address_early(exchange);
    if (!refusal && !gather_for_question(exchange))
        return false;
    if (!refusal && !approval_await(exchange, &refusal))
        phase_await(exchange, PHASE_ASKING);
    else if (refusal)
        refuse_unapproved(exchange, refusal);
    else
        return true;
    return false;
}

void admit_if_approved(struct exchange *exchange) {
    if (pass_approval(exchange))
        count_and_route(exchange);
}

void admit_body(struct exchange *exchange) {
    const struct credential *credential = exchange->attempt.rule->credential;
    if ((!exchange->inspection || pass_inspection(exchange)) &&
        (!credential ||
         (pass_auth_check(exchange, &credential->auth) && drop_form_credential(exchange, &credential->auth))))
        admit_if_approved(exchange);
}

static void begin_checks(struct exchange *exchange) {
    const struct body_rules *rules = exchange->attempt.rule->body;
    if (rules) {
        exchange->inspection = memory_new(sizeof *exchange->inspection);
        *exchange->inspection = (struct inspection){.rules = rules,
                                                    .request = &exchange->request,
                                                    .url = &exchange->url,
                                                    .asks_about_all = exchange->attempt.rule->asks};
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
        admit_if_approved(exchange);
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
    if (new->asks && !approval_is_given(&exchange->approval) &&
        (new->asks == ASK_UNLISTED || !exchange->up.is_done))
        return false;
    return (!old->credential || keeps(old->credential, new->credential)) &&
           (!old->certificate || keeps(old->certificate, new->certificate)) &&
           (exchange->up.is_done || !has_new_checks) && spending_may_go_on(exchange, new) &&
           peer_is_permitted(&exchange->origin->peer, &exchange->url.origin, new);
}

static struct verdict judge_tunnel(const struct exchange *exchange) {
    const struct matcher *matcher = exchange->tenant->profile->matcher;
    const struct origin *origin = &exchange->url.origin;
    struct verdict verdict = matcher_judge_tunnel(matcher, origin);
    return verdict.reason == REASON_NO_RULE && origin->scheme == SCHEME_TCP
               ? matcher_judge_unlisted_tunnel(matcher, origin)
               : verdict;
}

/* After a grant, a request that is on its way to an origin need not start again, unless the grant is its new
 * rule. */
static bool is_undisturbed(const struct exchange *exchange, struct verdict verdict) {
    const struct rule *old = exchange->attempt.rule;
    return !verdict.reason && (exchange->phase == PHASE_BUDGET || exchange->phase >= PHASE_CREDENTIALS) &&
           strcmp(old->url, verdict.rule->url) == 0 && old->is_from_preset == verdict.rule->is_from_preset &&
           !old->credential == !verdict.rule->credential && old->asks == verdict.rule->asks &&
           !old->body == !verdict.rule->body;
}

static void judge_again(struct exchange *exchange, bool only_grants_differ) {
    bool is_tunnel = exchange->kind == EXCHANGE_TUNNEL;
    struct verdict verdict = is_tunnel ? judge_tunnel(exchange) : judge(exchange);
    if (exchange->audit_state != AUDIT_UNDECIDED && (verdict.reason || !may_go_on(exchange, verdict.rule))) {
        exchange_fail(exchange, REASON_RULE_REMOVED, NULL);
        return;
    }
    bool goes_on = only_grants_differ && is_undisturbed(exchange, verdict);
    exchange->attempt.rule = exchange->need.rule = verdict.rule;
    if (verdict.reason) {
        exchange_refuse(exchange, verdict.reason, NULL);
    } else if (goes_on || exchange->phase == PHASE_RELAYING || exchange->phase == PHASE_DISCARDING) {
        const struct body_rules *rules = verdict.rule->body;
        exchange->reply.filters.options.listed_tools =
            exchange->reply.filters.options.listed_tools && rules && rules->kind == BODY_MCP ? rules : NULL;
        /* A retry would send what the new rule has not checked. */
        if (!goes_on && (rules || verdict.rule->asks))
            upload_forget(exchange);
        if (!goes_on && spending_reads_frames(exchange))
            socket_calls_ask_again(exchange);
    } else {
        spending_end(exchange);
        exchange_leave_origin(exchange);
        inspection_free(exchange->inspection);
        exchange->inspection = NULL;
        (is_tunnel ? admit_if_approved : begin_checks)(exchange);
    }
}

void exchanges_judge_again(struct tenant *tenant, bool only_grants_differ) {
    list_each (link, &tenant->exchanges)
        judge_again(CONTAINER_OF(link, struct exchange, link), only_grants_differ);
}
