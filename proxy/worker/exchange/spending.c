#include "proxy/worker/exchange/spending.h"

#include "proxy/worker/meter/rewrite.h"

#include <stdlib.h>

enum {
    /* A client that has stopped sending has most likely left, and a call that nobody hears costs the most. */
    HALF_CLOSED_WAIT_MS = 500
};

static bool has_budget(const struct exchange *exchange, const struct rule *rule) {
    const struct tenant *tenant = exchange->tenant;
    return rule_has_budget(rule) ||
           (tenant->access == ACCESS_SANDBOX &&
            spend_is_any(sandbox_budget(&tenant->profile->sandbox, tenant->budget_flags)));
}

static struct model_endpoint find_endpoint(const struct exchange *exchange, const struct rule *rule) {
    enum meter meter = meter_for(rule->meter, &exchange->url.origin.host);
    if (meter > METER_NONE && exchange->kind == EXCHANGE_TUNNEL)
        return (struct model_endpoint){.doubt = "the proxy cannot read a tunnel"};
    if (meter > METER_NONE)
        return endpoint_find(meter, &exchange->request, &exchange->url);
    if (meter || exchange->kind == EXCHANGE_TUNNEL || !has_budget(exchange, rule) ||
        !endpoint_looks_billed(&exchange->request, &exchange->url))
        return (struct model_endpoint){ENDPOINT_FREE};
    /* --allow cannot set a meter. A rule with a secret needs one, which also guards the host's other paths.
     */
    struct model_endpoint guessed = endpoint_find(METER_OPENAI, &exchange->request, &exchange->url);
    if (guessed.kind == ENDPOINT_FREE || (!rule->credential && guessed.kind))
        return guessed;
    return (struct model_endpoint){
        .doubt = "it looks like a call to a model, so its rule needs `meter`, such as openai, or none"};
}

bool spending_begin(struct exchange *exchange) {
    if (exchange->spending)
        return true;
    const struct rule *rule = exchange->attempt.rule;
    struct model_endpoint endpoint = find_endpoint(exchange, rule);
    bool is_limited = endpoint.kind != ENDPOINT_FREE && has_budget(exchange, rule);
    if (is_limited && endpoint.doubt) {
        exchange_refuse(exchange, REASON_NOT_METERED, endpoint.doubt);
        return false;
    }
    if (endpoint.kind <= ENDPOINT_FREE)
        return true;
    struct spending *spending = exchange->spending = memory_new(sizeof *spending);
    spending->endpoint = endpoint;
    spending->has_budget = is_limited;
    reading_start(&spending->reading, endpoint.api,
                  endpoint.kind == ENDPOINT_SOCKET ? FRAMING_JSON : FRAMING_UNKNOWN);
    exchange->reply.filters.options.reading = &spending->reading;
    share_keep(&exchange->share, sizeof *spending);
    if (endpoint.kind == ENDPOINT_SOCKET)
        socket_calls_start(exchange);
    return true;
}

void spending_note_half_close(struct exchange *exchange) {
    if (exchange->phase == PHASE_BUDGET && exchange->half_closed_limit &&
        claim_has_asked(&exchange->spending->claim))
        deadline_set(&exchange->deadline, HALF_CLOSED_WAIT_MS);
}

static void reserve(struct exchange *exchange) {
    struct spending *spending = exchange->spending;
    struct error error;
    if (!admit_whole_body(exchange, "32 MiB under a budget"))
        return;
    spending->request = memory_new(sizeof *spending->request);
    if (!call_request_read(spending->request, &spending->endpoint, &exchange->request.fields,
                           buffer_slice(&exchange->upload.start), &error)) {
        exchange_refuse(exchange, REASON_NOT_METERED, error.text);
        return;
    }
    claim_describe(&spending->claim, exchange->attempt.rule, exchange->tenant->name,
                   slice_of(spending->request->model));
    claim_reserve(&spending->claim, spending->request, &exchange->url.origin.host, &exchange->task);
    phase_await(exchange, PHASE_BUDGET);
    spending_note_half_close(exchange);
}

void spending_admit(struct exchange *exchange) {
    if (!spending_begin(exchange))
        return;
    const struct spending *spending = exchange->spending;
    bool must_reserve = spending && spending->has_budget && !spending->socket;
    if (must_reserve && !spending->request)
        reserve(exchange);
    else if (must_reserve && spending->claim.reason)
        exchange_refuse(exchange, spending->claim.reason, spending->claim.why);
    else if (must_reserve ? !spending->claim.is_answered : spending && !claims_await_room(&exchange->task))
        phase_await(exchange, PHASE_BUDGET);
    else
        admit_within_rate(exchange);
}

/* The server must read the body as we did, and must not find it at odds with a checksum. */
static void correct_fields(struct fields *fields, bool is_body_changed) {
    size_t count = 0;
    vector_each (field, fields) {
        if (field_names_match(field->name, SLICE("content-type")))
            field->value = SLICE("application/json");
        if (!is_body_changed || (!field_is_body_checksum(field->name) &&
                                 !field_names_match(field->name, SLICE("x-amz-content-sha256"))))
            fields->items[count++] = *field;
    }
    fields->count = count;
}

void spending_before_sending(struct exchange *exchange) {
    struct spending *spending = exchange->spending;
    if (!spending->request || spending->is_rewritten)
        return;
    struct buffer body = {0};
    bool is_changed = call_rewrite(spending->request, &spending->endpoint, spending->claim.cap,
                                   buffer_slice(&exchange->upload.start), &body);
    if (is_changed) {
        buffer_free(&exchange->upload.start);
        exchange->upload.start = body;
    }
    spending->is_rewritten = true;
    correct_fields(&exchange->request.fields, is_changed);
    exchange->request.has_length = true;
    exchange->request.length = buffer_length(&exchange->upload.start);
    exchange->reply.filters.options.hides_usage |= call_rewrite_adds_usage(spending->request);
}

bool spending_may_go_on(const struct exchange *exchange, const struct rule *rule) {
    const struct spending *spending = exchange->spending;
    if (spending && spending->has_budget)
        return true;
    bool may_ask_more = !exchange->up.is_done || exchange->request.upgrade;
    return !may_ask_more || !has_budget(exchange, rule) ||
           find_endpoint(exchange, rule).kind == ENDPOINT_FREE;
}

void spending_report(struct exchange *exchange, const struct tally *tally) {
    const struct model_endpoint *endpoint = &exchange->spending->endpoint;
    bool is_named_by_path = !tally->model[0] || endpoint->api == API_INVOKE;
    AUTO_ARENA struct arena arena = {0};
    struct claim claim = {0};
    claim_describe(&claim, exchange->attempt.rule, exchange->tenant->name,
                   masker_cover(&exchange->reply.filters.masker,
                                slice_of(is_named_by_path ? endpoint->model : tally->model), &arena));
    claim_end(&claim, exchange->attempt.id, &exchange->url.origin.host, tally);
}

/* Vendors do not bill a call that they turn down. After a timeout or a gateway's error it may have run. */
static bool may_be_billed(const struct exchange *exchange) {
    unsigned status = exchange->reply.status;
    if (exchange->phase != PHASE_RELAYING || exchange->origin->is_unprocessed)
        return false;
    return status < 300 || status == 408 || status == 499 || (status > 500 && status != 503 && status != 529);
}

void spending_end(struct exchange *exchange) {
    struct spending *spending = exchange->spending;
    if (!spending)
        return;
    const struct tally *tally = may_be_billed(exchange) ? &spending->reading.tally : NULL;
    /* Azure bills the input of a call that its content filter turns down, and does not say how much that was.
     */
    struct tally filtered = {.has_counts = true, .has_ended = true};
    if (spending->request && exchange->reply.status == 400 &&
        slice_ends_with(host_name(&exchange->url.origin.host), SLICE(".azure.com"))) {
        filtered.counts[COUNT_INPUT] = spending->request->bounds.input;
        tally = &filtered;
    }
    if (spending->socket)
        socket_calls_end(exchange);
    else if (spending->has_budget)
        claim_end(&spending->claim, exchange->attempt.id, &exchange->url.origin.host, tally);
    else if (tally)
        spending_report(exchange, tally);
    exchange->reply.filters.options.reading = NULL;
    exchange->reply.filters.options.on_message_part = NULL;
    reading_free(&spending->reading);
    free(spending->request);
    free(spending);
    exchange->spending = NULL;
}
