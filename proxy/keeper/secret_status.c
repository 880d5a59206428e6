#include "proxy/keeper/secret_status.h"

#include "base/system.h"
#include "proxy/keeper/secrets/store.h"
#include "proxy/keeper/status.h"

struct last_reply {
    uint64_t status;
    uint64_t at;
};

struct listing {
    struct keeper *keeper;
    struct json_writer *json;
    struct table listed;
};

/* The key includes the source, so that the last reply outlasts a reload unless the name has come to mean
 * another secret. */
static char *key_of(const struct secret *secret) {
    return memory_format("%s\n%s\n%s", secret->name, secret->source, secret->field ? secret->field : "");
}

void secret_status_on_reply(struct keeper *keeper, const struct control_message *message) {
    const struct secret *secret = policy_secret(keeper->policy, message->fields[0]);
    struct last_reply heard;
    if (!secret || !slice_to_number(message->fields[1], 999, &heard.status) ||
        !slice_to_number(message->fields[2], clock_now(), &heard.at))
        return;
    AUTO_FREE char *key = key_of(secret);
    struct last_reply *last = table_get(&keeper->last_replies, NULL, slice_of(key));
    if (!last) {
        last = arena_new(&keeper->arena, sizeof *last);
        table_put(&keeper->last_replies, NULL, slice_of(key), last);
    }
    if (heard.at >= last->at) /* the loops report in no order */
        *last = heard;
}

static void write_seconds(struct json_writer *json, bool is_known, uint64_t milliseconds) {
    if (is_known)
        json_write_number(json, milliseconds / 1000);
    else
        json_write_null(json);
}

/* Some APIs answer a bad key with 400 or 403, so an error other than 401 proves nothing. */
static const char *verdict_on(uint64_t status) {
    if (status < 400)
        return "accepted";
    return status == 401 ? "rejected" : "unclear";
}

/* Writes null for a secret that never goes to an origin. */
static void write_origin(struct json_writer *json, const struct keeper *keeper, const struct secret *secret) {
    const struct parent_settings *parent = keeper->policy->upstream.parent;
    AUTO_FREE char *key = key_of(secret);
    const struct last_reply *last = table_get(&keeper->last_replies, NULL, slice_of(key));
    bool is_for_parent = parent && parent->credential && parent->credential->secret == secret;
    if (!last && (!secret->is_for_worker || is_for_parent)) {
        json_write_null(json);
        return;
    }
    json_begin_object(json);
    json_write_string(JSON_KEY(json, "verdict"), last ? verdict_on(last->status) : "unused");
    if (last)
        json_write_number(JSON_KEY(json, "status"), last->status);
    else
        json_write_null(JSON_KEY(json, "status"));
    write_seconds(JSON_KEY(json, "age_s"), last != NULL, last ? clock_now() - last->at : 0);
    json_end_object(json);
}

static void list(struct listing *listing, const struct secret_report *report, const char *state) {
    struct json_writer *json = listing->json;
    table_add(&listing->listed, report->secret, SLICE(""), listing);
    json_begin_object(json);
    json_write_string(JSON_KEY(json, "name"), report->secret->name);
    status_write_text(JSON_KEY(json, "holder"), report->tenant);
    json_write_string(JSON_KEY(json, "state"), state);
    write_seconds(JSON_KEY(json, "age_s"), report->has_value, report->age_ms);
    write_seconds(JSON_KEY(json, "expires_in_s"), report->has_value && report->left_ms, report->left_ms);
    status_write_text(JSON_KEY(json, "error"), report->error);
    if (report->tenant[0])
        json_write_null(JSON_KEY(json, "origin"));
    else
        write_origin(JSON_KEY(json, "origin"), listing->keeper, report->secret);
    json_end_object(json);
}

static void list_fetched(const struct secret_report *report, void *listing) {
    const char *state = report->has_value ? "available" : "unavailable";
    list(listing, report, report->is_personal && !report->error ? "per_sandbox" : state);
}

void secret_status_write(struct json_writer *json, struct keeper *keeper) {
    struct listing listing = {keeper, json};
    json_begin_array(json);
    secret_store_report(keeper->secrets, list_fetched, &listing);
    vector_each (secret, &keeper->policy->secrets)
        if ((*secret)->is_for_worker && !table_get(&listing.listed, *secret, SLICE("")))
            list(&listing, &(struct secret_report){.secret = *secret, .tenant = ""}, "not_fetched");
    table_free(&listing.listed);
    json_end_array(json);
}
