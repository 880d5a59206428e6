#include "proxy/keeper/status.h"

#include "base/file.h"
#include "proxy/keeper/calls.h"
#include "proxy/keeper/questions.h"
#include "proxy/keeper/secret_status.h"
#include "proxy/keeper/supervisor.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    TENANT_LIMIT = 100000
};

/* In the order of a CONTROL_COUNTS message. */
static const char *const count_names[] = {"connections", "open_requests", "allowed", "denied"};

struct tenant_counts {
    const char *tenant;
    uint64_t sums[COUNT_OF(count_names)]; /* over the worker's loops */
    bool is_sandbox;
};

struct status_counts {
    struct arena arena;
    struct table by_tenant;
    VECTOR(struct tenant_counts *) all; /* in the order in which they were first reported */
};

void status_discard(struct session *session) {
    if (!session->counts)
        return;
    table_free(&session->counts->by_tenant);
    arena_free(&session->counts->arena);
    free(session->counts);
    session->counts = NULL;
}

void status_begin(struct session *session) {
    struct control_number serial;
    status_discard(session);
    session->counts = memory_new(sizeof *session->counts);
    /* The question carries the serial of the next sync, which the session will wait for. That tells its
     * answers from the answers to any other question. */
    supervisor_broadcast(
        session->keeper,
        &(struct control_message){CONTROL_GET_COUNTS,
                                  {control_format_number(&serial, supervisor_sync(session->keeper) + 1)}});
}

static struct tenant_counts *counts_for(struct status_counts *counts, struct slice tenant) {
    struct tenant_counts *found = table_get(&counts->by_tenant, NULL, tenant);
    if (!found) {
        found = arena_new(&counts->arena, sizeof *found);
        found->tenant = arena_copy(&counts->arena, tenant.data, tenant.length);
        table_put(&counts->by_tenant, NULL, tenant, found);
        vector_push(&counts->arena, &counts->all, found);
    }
    return found;
}

static void add_counts(struct status_counts *counts, struct slice tenant, struct slice numbers) {
    if (!slice_is_word(tenant, "-_.:") || tenant.length > NETWORK_NAME_LIMIT ||
        counts->all.count == TENANT_LIMIT)
        return;
    uint64_t *sums = counts_for(counts, tenant)->sums;
    for (size_t i = 0; i < COUNT_OF(count_names); i++) {
        uint64_t number = 0;
        if (slice_to_number(slice_take_word(&numbers, " "), INT64_MAX - sums[i], &number))
            sums[i] += number;
    }
}

void status_on_counts(struct keeper *keeper, const struct control_message *message) {
    uint64_t serial = 0;
    slice_to_number(message->fields[0], UINT64_MAX, &serial);
    list_each (link, &keeper->sessions)
        if (session_of(link)->counts && session_of(link)->awaited_serial == serial)
            add_counts(session_of(link)->counts, message->fields[1], message->fields[2]);
}

void status_write_text(struct json_writer *json, const char *text) {
    json_write_string(json, text && *text ? text : NULL);
}

static void write_counts(struct json_writer *json, const struct tenant_counts *counts) {
    for (size_t i = 0; i < COUNT_OF(count_names); i++)
        json_write_number(json_write_key(json, slice_of(count_names[i])), counts->sums[i]);
}

static void write_budget(struct json_writer *json, struct spend most) {
    struct control_number tokens;
    json_write_raw(JSON_KEY(json, "max_tokens"),
                   most.tokens ? control_format_number(&tokens, most.tokens) : SLICE("null"));
    json_write_raw(JSON_KEY(json, "max_usd"),
                   most.usd ? slice_of(usd_format_exact(most.usd).text) : SLICE("null"));
}

static void write_sandbox(struct json_writer *json, const struct session *sandbox,
                          struct status_counts *counts) {
    struct tenant_counts *own = counts_for(counts, slice_of(sandbox->sandbox));
    own->is_sandbox = true;
    json_begin_object(json);
    json_write_string(JSON_KEY(json, "id"), sandbox->sandbox);
    status_write_text(JSON_KEY(json, "name"), sandbox->label.text);
    label_write_container(json, &sandbox->label);
    status_write_text(JSON_KEY(json, "profile"), sandbox->profile);
    json_write_boolean(JSON_KEY(json, "network"), sandbox->is_network);
    json_write_number(JSON_KEY(json, "uid"), sandbox->caller.user);
    json_write_signed(JSON_KEY(json, "age_s"), time(NULL) - sandbox->attached);
    json_write_strings(JSON_KEY(json, "grants"), &sandbox->grants);
    write_counts(json, own);
    write_budget(json, session_spending_limit(sandbox));
    calls_write_total(JSON_KEY(json, "usage"), sandbox->keeper, sandbox->sandbox);
    json_end_object(json);
}

static void write_client(struct json_writer *json, const struct keeper *keeper,
                         const struct tenant_counts *counts) {
    const struct stored_token *token = table_get(&keeper->tokens.by_tenant, NULL, slice_of(counts->tenant));
    json_begin_object(json);
    json_write_string(JSON_KEY(json, "id"), counts->tenant);
    status_write_text(JSON_KEY(json, "profile"), token ? token->profile : NULL);
    write_counts(json, counts);
    calls_write_total(JSON_KEY(json, "usage"), keeper, counts->tenant);
    json_end_object(json);
}

static void write_status(struct json_writer *json, struct keeper *keeper, struct status_counts *counts) {
    json_begin_object(json);
    json_write_string(JSON_KEY(json, "version"), CREDPROXY_VERSION);
    json_write_signed(JSON_KEY(json, "pid"), getpid());
    json_write_boolean(JSON_KEY(json, "private"), keeper->is_private);
    json_write_signed(JSON_KEY(json, "age_s"), time(NULL) - keeper->started);
    status_write_text(JSON_KEY(json, "policy"), keeper->policy->path);
    json_write_signed(JSON_KEY(json, "policy_age_s"), time(NULL) - keeper->loaded);
    status_write_text(JSON_KEY(json, "reload_error"), keeper->reload_failure.text);
    status_write_text(JSON_KEY(json, "audit"), keeper->policy->audit);
    json_begin_array(JSON_KEY(json, "sandboxes"));
    list_each (link, &keeper->sessions)
        if (session_is_attached(session_of(link)))
            write_sandbox(json, session_of(link), counts);
    json_end_array(json);
    json_begin_array(JSON_KEY(json, "clients"));
    vector_each (tenant, &counts->all)
        if (!(*tenant)->is_sandbox)
            write_client(json, keeper, *tenant);
    json_end_array(json);
    questions_write(JSON_KEY(json, "questions"), keeper);
    secret_status_write(JSON_KEY(json, "secrets"), keeper);
    json_end_object(json);
}

void status_send(struct session *session) {
    AUTO_BUFFER struct buffer text = {0};
    write_status(&(struct json_writer){&text}, session->keeper, session->counts);
    status_discard(session);
    AUTO_CLOSE int file = descriptor_holding(buffer_slice(&text));
    channel_send(session->channel, &(struct control_message){CONTROL_DONE, .descriptors = {file},
                                                             .descriptor_count = file >= 0});
}
