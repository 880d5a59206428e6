#include "proxy/keeper/calls.h"

#include "conf/prices.h"
#include "proxy/keeper/ledger/retention.h"

#include <inttypes.h>
#include <stdio.h>

static void make_printable(char *text, size_t size) {
    size_t length = strnlen(text, size - 1);
    memset(text + length, 0, size - length);
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(ascii_is_printable(text[i]) ? text[i] : '?');
}

bool call_receive(struct keeper *keeper, const struct control_message *message, struct model_call *call,
                  struct usage_key *key) {
    if (!slice_to_struct(message->fields[1], call, sizeof *call))
        return false;
    make_printable(call->tenant, sizeof call->tenant);
    make_printable(call->request, sizeof call->request);
    make_printable(call->model, sizeof call->model);
    make_printable(call->tiers, sizeof call->tiers);
    make_printable(call->rule.hex, sizeof call->rule.hex);

    struct slice names = message->fields[3];
    const struct secret *secret = policy_secret(keeper->policy, slice_take_until(&names, ' '));
    *key = (struct usage_key){.day = ledger_now() / PERIOD_DAY};
    memcpy(key->tenant, call->tenant, sizeof call->tenant);
    memcpy(key->model, call->model, sizeof call->model);
    snprintf(key->name, sizeof key->name, "%.*s", USAGE_NAME_SIZE - 1,
             session_find_label(keeper, call->tenant)->text);
    snprintf(key->secret, sizeof key->secret, "%s", secret ? secret->name : "");
    return true;
}

struct usage call_usage(const struct token_counts *counts, const struct price *price, const char *tiers) {
    return (struct usage){.calls = 1,
                          .unpriced_calls = !price,
                          .input = counts->input,
                          .cached = counts->cached,
                          .cache_write = counts->cache_write,
                          .output = counts->output,
                          .usd = price ? price_cost(price, counts, slice_of(tiers)) : 0};
}

static void write_if_set(struct json_writer *json, const char *key, const char *text) {
    if (text[0])
        json_write_string(json_write_key(json, slice_of(key)), text);
}

void call_report(struct keeper *keeper, const struct model_call *call, const struct usage_key *key,
                 const struct usage *usage, const struct estimate *reserved, struct channel *loop) {
    AUTO_BUFFER struct buffer line = {0};
    struct json_writer json = audit_event_begin(keeper, &line, "usage", call->tenant);
    if (!session_find_label(keeper, call->tenant)->is_container)
        write_if_set(&json, "name", key->name);
    write_if_set(&json, "request", call->request);
    write_if_set(&json, "secret", key->secret);
    write_if_set(&json, "model", call->model);
    json_write_number(JSON_KEY(&json, "input_tokens"), usage->input);
    json_write_number(JSON_KEY(&json, "cached_tokens"), usage->cached);
    json_write_number(JSON_KEY(&json, "cache_write_tokens"), usage->cache_write);
    json_write_number(JSON_KEY(&json, "output_tokens"), usage->output);
    json_write_raw(JSON_KEY(&json, "usd"), usage->unpriced_calls || usage_is_unknown(usage)
                                               ? SLICE("null")
                                               : slice_of(usd_format_exact(usage->usd).text));
    json_write_boolean(JSON_KEY(&json, "counted"), !usage->uncounted_calls);
    if (reserved && reserved->cap)
        json_write_number(JSON_KEY(&json, "output_cap"), reserved->cap);
    audit_event_end(keeper, &json);

    struct charge charge = {
        .counts = {.input = usage->input, .cached = usage->cached, .output = usage->output},
        .usd = usage->usd,
        .is_uncounted = usage->uncounted_calls,
        .was_reserved = reserved != NULL};
    if (loop)
        channel_send(loop, &(struct control_message){CONTROL_CHARGED, {SLICE_OF_STRUCT(charge)}});
}

bool call_add_usage(struct keeper *keeper, const struct ledger *ledger, struct usage_key *key,
                    const struct usage *usage, struct error *error) {
    return (!session_find_label(keeper, key->tenant)->is_container ||
            retention_note(ledger, key->tenant, NULL, error)) &&
           usage_replace(ledger, key, &(struct usage){0}, usage, error);
}

void calls_record_unreserved(struct keeper *keeper, const struct control_message *message,
                             struct channel *loop) {
    static bool is_failing;
    struct model_call call;
    struct usage_key key;
    struct call_ending ending;
    if (!call_receive(keeper, message, &call, &key) ||
        !slice_to_struct(message->fields[2], &ending, sizeof ending))
        return;
    struct usage usage =
        call_usage(&ending.counts, price_find(keeper->config.prices, slice_of(call.model)), call.tiers);
    usage.uncounted_calls = ending.outcome != CALL_COUNTED;
    usage.unpriced_calls &= usage.input || usage.output;
    call_report(keeper, &call, &key, &usage, NULL, loop);

    AUTO_LEDGER struct ledger ledger;
    struct error error;
    bool was_failing = is_failing;
    is_failing = !ledger_open(&ledger, keeper->policy->state, &error) ||
                 !call_add_usage(keeper, &ledger, &key, &usage, &error);
    if (is_failing && !was_failing)
        log_line("the usage of models goes only to the audit log: %s", error.text);
}

static struct usage total_of(const struct keeper *keeper, const char *tenant) {
    AUTO_ARENA struct arena arena = {0};
    usage_vector rows = {0};
    struct usage total = {0};
    struct error ignored; /* it was logged when the call was recorded */
    if (keeper->policy->state)
        usage_read(&arena, keeper->policy->state, tenant, &rows, &ignored);
    vector_each (row, &rows)
        usage_add(&total, &row->usage);
    return total;
}

static void write_usage(struct json_writer *json, const struct usage *usage) {
    json_begin_object(json);
    usage_write_members(json, usage);
    json_end_object(json);
}

void calls_write_total(struct json_writer *json, const struct keeper *keeper, const char *tenant) {
    struct usage total = total_of(keeper, tenant);
    if (total.calls)
        write_usage(json, &total);
    else
        json_write_null(json);
}

static void describe(struct buffer *out, const struct usage *total) {
    if (!total->calls) {
        buffer_append(out, SLICE("no call to a model was counted against the sandbox's budget"));
        return;
    }
    buffer_append_format(out, "%" PRIu64 " model call%s ", total->calls, total->calls == 1 ? "" : "s");
    if (usage_is_unknown(total)) {
        buffer_append(out, SLICE("gave no count, so the cost is unknown"));
        return;
    }
    buffer_append_format(out, "used %s tokens (%s in", tokens_format(total->input + total->output).text,
                         tokens_format(total->input).text);
    if (total->cached)
        buffer_append_format(out, ", %s of them cached", tokens_format(total->cached).text);
    buffer_append_format(out, ", %s out)", tokens_format(total->output).text);
    if (total->unpriced_calls < total->calls)
        buffer_append_format(out, " and %s", usd_format(total->usd).text);
    if (total->unpriced_calls)
        buffer_append_format(out, "; %" PRIu64 " had no price", total->unpriced_calls);
    if (total->reserved_calls)
        buffer_append_format(out, "; %" PRIu64 " gave no count, which costs all that was reserved",
                             total->reserved_calls);
    if (total->uncounted_calls > total->reserved_calls)
        buffer_append_format(out, "; %" PRIu64 " gave no count, so the real figures are higher",
                             total->uncounted_calls - total->reserved_calls);
    if (total->capped_calls)
        buffer_append_format(out, "; the budget cut short the output of %" PRIu64, total->capped_calls);
}

bool calls_tell_launcher(const struct session *session) {
    struct usage total = total_of(session->keeper, session->sandbox);
    if (!total.calls && !spend_is_any(session_spending_limit(session)))
        return false;
    AUTO_BUFFER struct buffer object = {0};
    AUTO_BUFFER struct buffer sentence = {0};
    write_usage(&(struct json_writer){&object}, &total);
    describe(&sentence, &total);
    channel_send(session->channel,
                 &(struct control_message){CONTROL_USAGE, {buffer_slice(&object), buffer_slice(&sentence)}});
    return true;
}
