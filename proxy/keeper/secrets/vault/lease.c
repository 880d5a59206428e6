#include "proxy/keeper/secrets/vault/lease.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/json_writer.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    FORMAT_VERSION = 1
};

static const char *namespace_of(const struct policy *policy) {
    const char *namespace = vault_setting(policy->vault.namespace, "NAMESPACE");
    return namespace ? namespace : "";
}

void lease_abandon(struct lease *lease) {
    if (!lease)
        return;
    descriptor_close(&lease->lock);
    free(lease->id);
    free(lease->path);
    free(lease);
}

static bool revoke_with(struct vault_client *client, const struct vault_token *token, const char *id,
                        struct vault_reply *reply, struct error *error) {
    AUTO_BUFFER struct buffer body = {0};
    struct json_writer json = {&body};
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "lease_id"), id);
    json_end_object(&json);
    if (!vault_call(client, buffer_slice(&token->text), "sys/leases/revoke", buffer_slice(&body), reply,
                    error))
        return false;
    if (reply->status == 403)
        return fail(error,
                    "permission denied (403); give the proxy's Vault policy `update` on sys/leases/revoke");
    return reply->status / 100 == 2 || vault_explain(reply, error);
}

/* The file is locked before it gets its final name, so that no other proxy can take it for abandoned. */
static bool write_record(const struct policy *policy, struct lease *lease, struct error *error) {
    char name[33];
    random_hex(name, sizeof name - 1);
    AUTO_FREE char *folder = memory_format("%s/leases", policy->state);
    AUTO_FREE char *draft = memory_format("%s/.%s", folder, name);
    AUTO_BUFFER struct buffer text = {0};
    struct json_writer json = {&text};
    json_begin_object(&json);
    json_write_number(JSON_KEY(&json, "version"), FORMAT_VERSION);
    json_write_string(JSON_KEY(&json, "vault"), vault_address(&policy->vault));
    json_write_string(JSON_KEY(&json, "namespace"), namespace_of(policy));
    json_write_string(JSON_KEY(&json, "lease_id"), lease->id);
    json_end_object(&json);
    lease->path = memory_format("%s/%s", folder, name);
    if (!policy_require_path(policy->state, "state", error) || !folder_make(folder, 0700, error))
        return false;
    lease->lock = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (lease->lock >= 0 && flock(lease->lock, LOCK_EX) == 0 &&
        descriptor_write(lease->lock, buffer_slice(&text)) && fsync(lease->lock) == 0 &&
        rename(draft, lease->path) == 0)
        return folder_sync(folder, error);
    error_set(error, "cannot write in %s: %m", folder);
    unlink(draft);
    return false;
}

struct lease *lease_record(const struct policy *policy, struct vault_client *client,
                           const struct vault_token *token, const json_t *reply, struct error *error) {
    struct lease *lease = memory_new(sizeof *lease);
    *lease = (struct lease){
        .id = memory_format("%s", json_string_value(json_object_get(reply, "lease_id"))),
        .lock = -1,
        .token_serial = token->serial,
        .first_ms = (uint64_t)json_integer_value(json_object_get(reply, "lease_duration")) * SECONDS,
        .is_renewable = json_is_true(json_object_get(reply, "renewable"))};
    if (write_record(policy, lease, error))
        return lease;
    error_add_context(error, "cannot record its lease");
    struct error cause;
    if (!revoke_with(client, token, lease->id, &(struct vault_reply){0}, &cause))
        log_line("cannot revoke the lease %s, which is not recorded either: %s", lease->id, cause.text);
    lease_abandon(lease);
    return NULL;
}

static bool revoke_recorded(const struct policy *policy, const char *id, const char *path) {
    struct error error;
    struct vault_token token = {0};
    struct vault_reply reply = {0};
    AUTO_VAULT struct vault_client *client = vault_client_new(&policy->vault, &error);
    bool is_revoked = client && vault_session_token(policy, client, &token, &error) &&
                      (revoke_with(client, &token, id, &reply, &error) ||
                       (reply.status == 403 && vault_session_recover(policy, client, &token) &&
                        revoke_with(client, &token, id, &reply, &error)));
    buffer_free(&token.text);
    if (is_revoked)
        unlink(path);
    else
        log_line("cannot revoke the lease %s yet: %s", id, error.text);
    return is_revoked;
}

bool lease_revoke(const struct policy *policy, struct lease *lease) {
    bool is_revoked = revoke_recorded(policy, lease->id, lease->path);
    lease_abandon(lease);
    return is_revoked;
}

bool leases_may_be_abandoned(const struct policy *policy) {
    AUTO_FREE char *folder = memory_format("%s/leases", policy->state ? policy->state : "");
    return policy->state && access(folder, F_OK) == 0;
}

/* Returns false only if a revocation failed. A lease from another Vault or namespace is left for a proxy that
 * uses that one. */
static bool revoke_if_abandoned(const struct policy *policy, const char *path) {
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_JSON json_t *record =
        flock(file, LOCK_EX | LOCK_NB) == 0 && access(path, F_OK) == 0 ? json_loadfd(file, 0, NULL) : NULL;
    const char *id = json_string_value(json_object_get(record, "lease_id"));
    return !id || json_integer_value(json_object_get(record, "version")) != FORMAT_VERSION ||
           !slice_equals(json_text(json_object_get(record, "vault")),
                         slice_of(vault_address(&policy->vault))) ||
           !slice_equals(json_text(json_object_get(record, "namespace")), slice_of(namespace_of(policy))) ||
           revoke_recorded(policy, id, path);
}

bool leases_revoke_abandoned(const struct policy *policy) {
    AUTO_ARENA struct arena arena = {0};
    const char *path = arena_format(&arena, "%s/leases", policy->state);
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    entry_vector entries = folder_list(&arena, folder);
    vector_each (entry, &entries)
        if (entry->name[0] != '.' &&
            !revoke_if_abandoned(policy, arena_format(&arena, "%s/%s", path, entry->name)))
            return false;
    return true;
}
