#include "proxy/keeper/status.h"

#include "base/file.h"
#include "proxy/common/json.h"
#include "proxy/keeper/secret_status.h"
#include "proxy/keeper/supervisor.h"

#include <unistd.h>

enum {
    TENANT_LIMIT = 100000
};

static const char *const count_names[] = {"connections", "open_requests", "allowed", "denied"};

void status_begin(struct session *session) {
    struct control_number serial;
    json_decref(session->counts);
    session->counts = json_object();
    /* The answers to an earlier question carry an earlier serial than the one that this session will await.
     */
    supervisor_broadcast(
        session->keeper,
        &(struct control_message){CONTROL_GET_COUNTS,
                                  {control_format_number(&serial, supervisor_sync(session->keeper) + 1)}});
}

static json_t *counts_for(json_t *counts, const char *tenant) {
    if (!json_object_get(counts, tenant)) {
        json_t *zeros = json_object();
        for (size_t i = 0; i < COUNT_OF(count_names); i++)
            json_object_set_new(zeros, count_names[i], json_integer(0));
        json_object_set_new(counts, tenant, zeros);
    }
    return json_object_get(counts, tenant);
}

static void add_counts(json_t *counts, struct slice name, struct slice numbers) {
    char tenant[NETWORK_NAME_LIMIT + 1];
    if (!slice_is_word(name, "-_.:") || !slice_to_string(name, tenant, sizeof tenant) ||
        json_object_size(counts) == TENANT_LIMIT)
        return;
    for (size_t i = 0; i < COUNT_OF(count_names); i++) {
        json_t *sum = json_object_get(counts_for(counts, tenant), count_names[i]);
        uint64_t number = 0;
        if (slice_to_number(slice_take_word(&numbers, " "), (uint64_t)(INT64_MAX - json_integer_value(sum)),
                            &number))
            json_integer_set(sum, json_integer_value(sum) + (json_int_t)number);
    }
}

void status_on_counts(struct keeper *keeper, const struct control_message *message) {
    uint64_t serial = 0;
    slice_to_number(message->fields[0], UINT64_MAX, &serial);
    list_each (link, &keeper->sessions)
        if (session_of(link)->counts && session_of(link)->awaited_serial == serial)
            add_counts(session_of(link)->counts, message->fields[1], message->fields[2]);
}

static const char *or_null(const char *text) {
    return text && *text ? text : NULL;
}

static json_t *describe_sandbox(const struct session *sandbox, json_t *counts) {
    json_t *grants = json_array();
    vector_each (grant, &sandbox->grants)
        json_array_append_new(grants, json_string(*grant));
    json_t *object = json_pack("{s:s, s:s?, s:s?, s:b, s:I, s:I, s:o}", "id", sandbox->sandbox, "name",
                               or_null(sandbox->label), "profile", or_null(sandbox->profile), "network",
                               sandbox->is_network, "uid", (json_int_t)sandbox->caller.user, "age_s",
                               (json_int_t)(time(NULL) - sandbox->attached), "grants", grants);
    json_object_update(object, counts_for(counts, sandbox->sandbox));
    json_object_del(counts, sandbox->sandbox);
    return object;
}

json_t *status_text(const char *text) {
    AUTO_BUFFER struct buffer quoted = {0};
    buffer_append_json_text(&quoted, slice_of(text));
    return or_null(text) ? json_read(buffer_slice(&quoted), JSON_DECODE_ANY) : json_null();
}

static json_t *describe(struct keeper *keeper, json_t *counts) {
    json_t *sandboxes = json_array();
    json_t *clients = json_array();
    list_each (link, &keeper->sessions)
        if (session_is_attached(session_of(link)))
            json_array_append_new(sandboxes, describe_sandbox(session_of(link), counts));
    for (void *member = json_object_iter(counts); member; member = json_object_iter_next(counts, member)) {
        const struct stored_token *token =
            table_get(&keeper->tokens.by_tenant, NULL, slice_of(json_object_iter_key(member)));
        json_t *client = json_pack("{s:s, s:s?}", "id", json_object_iter_key(member), "profile",
                                   token ? or_null(token->profile) : NULL);
        json_object_update(client, json_object_iter_value(member));
        json_array_append_new(clients, client);
    }
    return json_pack("{s:s, s:i, s:b, s:I, s:o, s:I, s:o, s:o, s:o, s:o, s:o}", "version", CREDPROXY_VERSION,
                     "pid", getpid(), "private", keeper->is_private, "age_s",
                     (json_int_t)(time(NULL) - keeper->started), "policy", status_text(keeper->policy->path),
                     "policy_age_s", (json_int_t)(time(NULL) - keeper->loaded), "reload_error",
                     status_text(keeper->reload_failure.text), "audit", status_text(keeper->policy->audit),
                     "sandboxes", sandboxes, "clients", clients, "secrets", secret_status_describe(keeper));
}

void status_send(struct session *session) {
    AUTO_JSON json_t *counts = session->counts;
    AUTO_JSON json_t *status = describe(session->keeper, counts);
    AUTO_BUFFER struct buffer text = {0};
    session->counts = NULL;
    json_append(&text, status);
    AUTO_CLOSE int file = descriptor_holding(buffer_slice(&text));
    channel_send(session->channel, &(struct control_message){CONTROL_DONE, .descriptors = {file}, file >= 0});
}
