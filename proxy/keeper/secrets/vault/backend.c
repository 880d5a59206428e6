#include "proxy/keeper/secrets/vault/backend.h"

#include "base/json_writer.h"
#include "base/system.h"
#include "proxy/keeper/secrets/fetch/value.h"
#include "proxy/keeper/secrets/vault/lease.h"

struct visit {
    struct fetch *fetch;
    struct vault_client *client;
    struct vault_token token;
    struct vault_reply reply;
};

struct mount {
    size_t length;    /* how much of the secret's path names the mount, with the slash */
    unsigned version; /* 0 if it is not KV */
};

static bool call(struct visit *visit, const char *path, struct slice body) {
    struct error *error = &visit->fetch->error;
    if (!vault_call(visit->client, buffer_slice(&visit->token.text), path, body, &visit->reply, error))
        return false;
    if (visit->reply.status != 403)
        return true;
    bool has_new_token = vault_session_recover(visit->fetch->policy, visit->client, &visit->token);
    visit->reply.body = NULL;
    return !has_new_token ||
           vault_call(visit->client, buffer_slice(&visit->token.text), path, body, &visit->reply, error);
}

/* Returns how much of `path` names the mount, or 0. Vault may put namespaces in front of `mount_path`, so
 * each of its tails is tried. */
static size_t matching_length(const char *mount_path, const char *path) {
    for (const char *tail = mount_path; tail && *tail;
         tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL)
        if (strncmp(tail, path, strlen(tail)) == 0)
            return strlen(tail);
    return 0;
}

static bool find_mount(struct visit *visit, struct mount *mount) {
    const struct secret *secret = visit->fetch->secret;
    struct error *error = &visit->fetch->error;
    *mount = (struct mount){.length = secret->mount ? strlen(secret->mount) + 1 : 0,
                            .version = secret->mount ? secret->kv_version : 1};
    if (secret->mount)
        return true;
    AUTO_FREE char *path = memory_format("sys/internal/ui/mounts/%s", secret->vault_path);
    if (!call(visit, path, SLICE("")))
        return false;
    if (visit->reply.status != 200) /* a server too old to have this path has only KV version 1 */
        return visit->reply.status == 404 || vault_explain(&visit->reply, error);
    const json_t *data = json_object_get(visit->reply.body, "data");
    struct slice type = json_text(json_object_get(data, "type"));
    if (!slice_equals(type, SLICE("kv")) && !slice_equals(type, SLICE("generic")) &&
        !slice_equals(type, SLICE("cubbyhole")))
        mount->version = 0;
    else if (slice_equals(json_text(json_find(data, "options", "version", NULL)), SLICE("2")))
        mount->version = 2;
    mount->length = matching_length(json_string_value(json_object_get(data, "path")), secret->vault_path);
    if (mount->version && secret->vault_data)
        return fail(error, "it is in a KV engine, where `data` would overwrite it");
    return mount->version != 2 || mount->length || fail(error, "the path names a mount, not a secret in it");
}

static bool take_fields(struct fetch *fetch, const json_t *fields) {
    if (!json_is_object(fields))
        return fail(&fetch->error, "the reply has no data");
    json_append(&fetch->value, fields);
    return true;
}

static bool read_kv(struct visit *visit, const struct mount *mount) {
    const char *path = visit->fetch->secret->vault_path;
    const char *key = path + mount->length;
    struct vault_reply *reply = &visit->reply;
    AUTO_FREE char *versioned = memory_format("%.*sdata/%s", (int)mount->length, path, key);
    if (!call(visit, mount->version == 2 ? versioned : path, SLICE("")))
        return false;
    /* The policy's path may have the data/ of version 2 written out, as `vault read` needs it. */
    bool is_missing =
        reply->status == 403 || (reply->status == 404 && !json_find(reply->body, "data", "metadata", NULL));
    if (mount->version == 2 && is_missing && strncmp(key, "data/", strlen("data/")) == 0 &&
        !call(visit, path, SLICE("")))
        return false;
    if (reply->status != 200)
        return vault_explain(reply, &visit->fetch->error);
    return take_fields(visit->fetch,
                       json_find(reply->body, "data", mount->version == 2 ? "data" : NULL, NULL));
}

static void set_lifetime(struct visit *visit, uint64_t milliseconds) {
    uint64_t now = clock_now();
    uint64_t left = visit->token.ends_at > now ? visit->token.ends_at - now : 1;
    visit->fetch->lifetime_ms = milliseconds < left ? milliseconds : left;
}

static uint64_t lease_duration(const struct vault_reply *reply) {
    return (uint64_t)json_integer_value(json_object_get(reply->body, "lease_duration")) * SECONDS;
}

/* Fails for a path that made a Vault token. That token is revoked first, since each retry would otherwise
 * leave one more alive. */
static bool refuse_token(struct visit *visit) {
    struct slice token = json_text(json_find(visit->reply.body, "auth", "client_token", NULL));
    struct error ignored; /* a token that cannot be revoked expires by itself */
    if (secret_clean(&token, true, &ignored))
        vault_call(visit->client, token, "auth/token/revoke-self", SLICE("{}"), &visit->reply, &ignored);
    return fail(&visit->fetch->error, "the path makes a Vault token, which has no lease to revoke");
}

static bool issue(struct visit *visit) {
    struct fetch *fetch = visit->fetch;
    fetch->is_vital = true;
    if (!call(visit, fetch->secret->vault_path, slice_of(fetch->secret->vault_data)))
        return false;
    if (visit->reply.status != 200)
        return vault_explain(&visit->reply, &fetch->error);
    if (json_is_object(json_object_get(visit->reply.body, "auth")))
        return refuse_token(visit);
    set_lifetime(visit, lease_duration(&visit->reply));
    if (json_text(json_object_get(visit->reply.body, "lease_id")).length &&
        !(fetch->lease =
              lease_record(fetch->policy, visit->client, &visit->token, visit->reply.body, &fetch->error)))
        return false;
    return take_fields(fetch, json_object_get(visit->reply.body, "data"));
}

/* A renewal that gives less time than the first has reached the lease's maximum, so the next fetch replaces
 * the lease. If it gives less than half, this fails and the lease is replaced at once. */
static bool renew(struct visit *visit, struct lease *lease) {
    AUTO_BUFFER struct buffer body = {0};
    struct json_writer json = {&body};
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "lease_id"), lease->id);
    json_write_number(JSON_KEY(&json, "increment"), lease->first_ms / SECONDS);
    json_end_object(&json);
    if (!call(visit, "sys/leases/renew", buffer_slice(&body)))
        return false;
    if (visit->reply.status != 200 || lease_duration(&visit->reply) < lease->first_ms / 2 ||
        visit->token.serial != lease->token_serial)
        return vault_explain(&visit->reply, &visit->fetch->error);
    lease->is_renewable = lease_duration(&visit->reply) >= lease->first_ms;
    set_lifetime(visit, lease_duration(&visit->reply));
    return visit->fetch->is_renewed = true;
}

static bool visit_vault(struct visit *visit, struct lease *held) {
    struct fetch *fetch = visit->fetch;
    struct mount mount = {0};
    if (held && held->is_renewable && held->token_serial == visit->token.serial &&
        (renew(visit, held) || vault_is_out(&visit->reply)))
        return fetch->is_renewed;
    if (fetch->is_for_tenant)
        return issue(visit);
    if (!find_mount(visit, &mount))
        return false;
    return mount.version ? read_kv(visit, &mount) : (fetch->is_personal = true);
}

static bool fetch(struct fetch *fetch) {
    const struct policy *policy = fetch->policy;
    AUTO_VAULT struct vault_client *client = vault_client_new(&policy->vault, &fetch->error);
    struct visit visit = {.fetch = fetch, .client = client};
    bool has_token = client && vault_session_token(policy, client, &visit.token, &fetch->error);
    bool is_fetched = has_token && visit_vault(&visit, fetch->held_lease);
    fetch->is_outage = has_token ? vault_is_out(&visit.reply) : visit.token.is_outage;
    buffer_free(&visit.token.text);
    return is_fetched || fail_within(&fetch->error, "%s in Vault at %s", fetch->secret->vault_path,
                                     vault_address(&policy->vault));
}

const struct backend vault_backend = {.fetch = fetch, .keep_ms = 5 * MINUTES, .max_stale_ms = 15 * MINUTES};
