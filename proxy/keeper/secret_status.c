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
    json_t *secrets;
    struct table listed;
};

/* By source, so that it outlasts a reload unless the name has come to mean another secret. */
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

static json_t *seconds_if(bool is_known, uint64_t milliseconds) {
    return is_known ? json_integer((json_int_t)(milliseconds / 1000)) : json_null();
}

/* Some APIs answer a bad key with 400 or 403, so an error other than 401 proves nothing. */
static const char *verdict_on(uint64_t status) {
    if (status < 400)
        return "accepted";
    return status == 401 ? "rejected" : "unclear";
}

static json_t *describe_origin(const struct keeper *keeper, const struct secret *secret) {
    const struct parent_settings *parent = keeper->policy->upstream.parent;
    AUTO_FREE char *key = key_of(secret);
    const struct last_reply *last = table_get(&keeper->last_replies, NULL, slice_of(key));
    if (last)
        return json_pack("{s:s, s:I, s:o}", "verdict", verdict_on(last->status), "status",
                         (json_int_t)last->status, "age_s", seconds_if(true, clock_now() - last->at));
    if (!secret->is_for_worker || (parent && parent->credential && parent->credential->secret == secret))
        return json_null();
    return json_pack("{s:s, s:n, s:n}", "verdict", "unused", "status", "age_s");
}

static void list(struct listing *listing, const struct secret_report *report, const char *state) {
    bool is_shared = !report->tenant[0];
    table_add(&listing->listed, report->secret, SLICE(""), listing);
    json_array_append_new(
        listing->secrets,
        json_pack("{s:s, s:s?, s:s, s:o, s:o, s:o, s:o}", "name", report->secret->name, "holder",
                  is_shared ? NULL : report->tenant, "state", state, "age_s",
                  seconds_if(report->has_value, report->age_ms), "expires_in_s",
                  seconds_if(report->has_value && report->left_ms, report->left_ms), "error",
                  status_text(report->error), "origin",
                  is_shared ? describe_origin(listing->keeper, report->secret) : json_null()));
}

static void list_fetched(const struct secret_report *report, void *listing) {
    const char *state = report->has_value ? "available" : "unavailable";
    list(listing, report, report->is_personal && !report->error ? "per_sandbox" : state);
}

json_t *secret_status_describe(struct keeper *keeper) {
    struct listing listing = {keeper, json_array()};
    secret_store_report(keeper->secrets, list_fetched, &listing);
    vector_each (secret, &keeper->policy->secrets)
        if ((*secret)->is_for_worker && !table_get(&listing.listed, *secret, SLICE("")))
            list(&listing, &(struct secret_report){*secret, ""}, "not_fetched");
    table_free(&listing.listed);
    return listing.secrets;
}
