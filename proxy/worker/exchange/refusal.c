#include "proxy/worker/exchange/refusal.h"

#include "base/json_writer.h"
#include "proxy/worker/context/counters.h"
#include "proxy/worker/context/keeper_link.h"
#include "proxy/worker/exchange/advice.h"
#include "proxy/worker/exchange/state.h"
#include "proxy/worker/tenant/holds.h"

enum {
    NOTE_SUBJECT_LIMIT = 300,
    REPEATED_NOTE_US = 5000,
    REPEATED_NOTE_BURST = 1000,
};

/* The detail of these refusals is an internal address, which the operator may learn and the sandbox may not.
 */
static bool is_about_an_address(enum reason reason) {
    return reason >= REASON_NON_PUBLIC_ADDRESS && reason <= REASON_PLAINTEXT_SECRET;
}

/* In a sandbox that is entered, what the log folds as a repeat may be news to another command. */
static bool may_note_repeat(struct tenant *tenant) {
    return tenant->is_entered && bucket_take(&tenant->repeated_notes, REPEATED_NOTE_US,
                                             (uint64_t)REPEATED_NOTE_BURST * REPEATED_NOTE_US);
}

static void append_client(struct tenant *tenant, const struct attempt *attempt, struct buffer *rule) {
    buffer_append_byte(rule, 0);
    if (attempt->connection)
        holds_add_connection(tenant, attempt->connection, rule);
    else if (attempt->query)
        holds_add_query(tenant, attempt->query, rule);
}

void refusal_record(struct tenant *tenant, struct attempt *attempt, enum reason reason, const char *detail) {
    attempt->sandbox = tenant->name;
    attempt->names = tenant->names;
    attempt->allowance = &tenant->refusal_bytes;
    tenant->counts.denied++;
    counter_add(COUNTER_DECISIONS + reason, 1);
    bool is_new = audit_decision(attempt, reason, detail);
    if (tenant->access != ACCESS_SANDBOX || !(is_new || may_note_repeat(tenant)))
        return;
    AUTO_BUFFER struct buffer what = {0};
    AUTO_ADVICE struct advice advice = {0};
    buffer_append(&what, attempt->method);
    buffer_append(&what, SLICE(" "));
    audit_describe(attempt, false, &what);
    advice_compose(&advice, tenant, attempt, reason, detail);
    if (tenant->is_awaited)
        append_client(tenant, attempt, &advice.rule);
    struct slice subject = slice_trim(slice_first(buffer_slice(&what), NOTE_SUBJECT_LIMIT));
    keeper_link_offer(
        &(struct control_message){CONTROL_REFUSED,
                                  {slice_of(tenant->name), subject.length ? subject : SLICE("a request"),
                                   buffer_slice(&advice.why), buffer_slice(&advice.rule)}});
}

static void send_whole(struct stream *client, unsigned status, struct fields fields, struct slice body) {
    client->operations->send_head(client, &(struct message){.status = status,
                                                            .phrase = status_phrase(status),
                                                            .fields = fields,
                                                            .has_body = true,
                                                            .has_length = true,
                                                            .length = body.length});
    client->operations->send_data(client, body);
    client->operations->send_end(client, &(struct fields){0});
}

void refusal_send_answer(struct stream *client, const char *type, struct slice body) {
    struct field fields[] = {{SLICE("Content-Type"), slice_of(type)},
                             {SLICE("Proxy-Status"), SLICE("credproxy; error=http_request_denied")}};
    send_whole(client, 200, (struct fields){fields, COUNT_OF(fields)}, body);
}

/* For a sandbox's request that no new rule would help, such as one for its own name. */
static bool explain_without_rule(const struct exchange *exchange, struct buffer *sentence) {
    if (!exchange || !exchange->attempt.url || exchange->tenant->access != ACCESS_SANDBOX)
        return false;
    AUTO_ADVICE struct advice advice = {0};
    advice_compose(&advice, exchange->tenant, &exchange->attempt, REASON_NO_RULE, NULL);
    if (buffer_length(&advice.rule))
        return false;
    buffer_append_format(sentence, "credproxy: %s.", buffer_string(&advice.why));
    return true;
}

static void explain_to_client(enum reason reason, const char *detail, struct buffer *sentence) {
    buffer_append_format(sentence, "credproxy: %s", reasons[reason].cause);
    if (detail && !is_about_an_address(reason))
        buffer_append_format(sentence, " (%s)", detail);
    buffer_append_format(sentence, "; %s.", reasons[reason].advice);
}

/* OpenAI, Anthropic and Google read the inner object, and AWS the outer members. */
void refusal_append_for_model(struct buffer *out, bool is_event, const char *id, enum reason reason,
                              const char *detail) {
    const struct reason_info *info = &reasons[reason];
    AUTO_BUFFER struct buffer sentence = {0};
    struct json_writer json = {.out = out, .is_spaced = true};
    explain_to_client(reason, detail, &sentence);
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "type"), "error");
    if (is_event) /* Codex hangs without a status, and sends the call again for any other */
        json_write_number(JSON_KEY(&json, "status"), 400);
    json_begin_object(JSON_KEY(&json, "error"));
    json_write_bytes(JSON_KEY(&json, "message"), buffer_slice(&sentence));
    json_write_string(JSON_KEY(&json, "type"), info->code);
    json_write_string(JSON_KEY(&json, "code"), info->code);
    json_end_object(&json);
    json_write_bytes(JSON_KEY(&json, "message"), buffer_slice(&sentence));
    json_write_string(JSON_KEY(&json, "code"), info->code);
    json_write_string(JSON_KEY(&json, "id"), id);
    json_end_object(&json);
}

static void append_plain(struct buffer *out, const struct exchange *exchange, const char *id,
                         enum reason reason, const char *detail) {
    AUTO_BUFFER struct buffer sentence = {0};
    struct json_writer json = {.out = out, .is_spaced = true};
    if (reason != REASON_NO_RULE || !explain_without_rule(exchange, &sentence))
        explain_to_client(reason, detail, &sentence);
    json_begin_object(&json);
    json_write_bytes(JSON_KEY(&json, "error"), buffer_slice(&sentence));
    json_write_string(JSON_KEY(&json, "code"), reasons[reason].code);
    json_write_string(JSON_KEY(&json, "id"), id);
    json_end_object(&json);
}

void refusal_send(struct stream *client, const char *id, enum reason reason, const char *detail,
                  uint64_t wait_ms) {
    const struct reason_info *info = &reasons[reason];
    AUTO_BUFFER struct buffer body = {0};
    if (info->status == 402)
        refusal_append_for_model(&body, false, id, reason, detail);
    else
        append_plain(&body, client->exchange, id, reason, detail);
    buffer_append_byte(&body, '\n');
    AUTO_FREE char *proxy_status = memory_format("credproxy; error=%s", info->proxy_status);
    struct control_number seconds;
    struct field fields[] = {
        {SLICE("Content-Type"), SLICE("application/json")},
        {SLICE("Proxy-Status"), slice_of(proxy_status)},
        {SLICE("Cache-Control"), SLICE("no-store")},
        {SLICE("Retry-After"), control_format_number(&seconds, (wait_ms + SECONDS - 1) / SECONDS)},
    };
    if (reason == REASON_TOKEN)
        fields[COUNT_OF(fields) - 1] =
            (struct field){SLICE("Proxy-Authenticate"), SLICE("Basic realm=\"credproxy\"")};
    if (info->status == 402)
        fields[COUNT_OF(fields) - 1] = (struct field){SLICE("X-Should-Retry"), SLICE("false")};
    send_whole(client, info->status,
               (struct fields){fields, COUNT_OF(fields) -
                                           (reason != REASON_TOKEN && info->status != 402 && !wait_ms)},
               buffer_slice(&body));
}
