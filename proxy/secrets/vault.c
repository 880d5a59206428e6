/* Vault's KV engine, versions 1 and 2. */
#include "proxy/secrets/backend.h"
#include "proxy/secrets/vault_client.h"

struct mount {
    size_t length; /* of the path's start that names it, with the slash */
    unsigned version;
};

static json_t *member(const json_t *object, const char *first, const char *second) {
    return json_object_get(json_object_get(object, first), second);
}

static bool explain_status(const struct vault_reply *reply, struct error *error) {
    const char *said = json_string_value(json_array_get(json_object_get(reply->body, "errors"), 0));
    if (reply->status == 403)
        return fail(error,
                    "permission denied (403): the token is wrong or expired, or its policy lacks this path");
    if (reply->status == 404 && member(reply->body, "data", "metadata"))
        return fail(error, "its latest version is deleted (404)");
    if (reply->status == 404)
        return fail(error, "nothing is stored there (404)");
    if (reply->status == 307)
        return fail(error,
                    "this node is a standby that does not forward (307); use the active node's address");
    return fail(error, "status %u%s%.200s", reply->status, said ? ": " : "", said ? said : "");
}

/* Vault may put namespaces in front of the mount's path. */
static size_t matching_length(const char *mount_path, const char *path) {
    for (const char *tail = mount_path; tail && *tail;
         tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL)
        if (strncmp(tail, path, strlen(tail)) == 0)
            return strlen(tail);
    return 0;
}

static bool find_mount(struct vault_client *client, const struct secret *secret, struct mount *mount,
                       struct error *error) {
    *mount = (struct mount){secret->mount ? strlen(secret->mount) + 1 : 0, secret->kv_version};
    if (secret->mount)
        return true;
    AUTO_FREE char *path = memory_format("sys/internal/ui/mounts/%s", secret->vault_path);
    struct vault_reply reply;
    if (!vault_get(client, path, &reply, error))
        return false;
    if (reply.status != 200)
        return reply.status == 404 || explain_status(&reply, error); /* servers too old to ask have only v1 */

    /* Reading from another engine could issue a lease that nobody revokes. */
    struct slice type = slice_of(json_string_value(member(reply.body, "data", "type")));
    if (!slice_equals(type, SLICE("kv")) && !slice_equals(type, SLICE("generic")) &&
        !slice_equals(type, SLICE("cubbyhole")))
        return fail(error, "it is in a '%.*s' engine, and only KV is supported", SLICE_ARGS(type));
    const char *version =
        json_string_value(member(json_object_get(reply.body, "data"), "options", "version"));
    mount->version = version && strcmp(version, "2") == 0 ? 2 : 1;
    mount->length =
        matching_length(json_string_value(member(reply.body, "data", "path")), secret->vault_path);
    return mount->version == 1 || mount->length || fail(error, "the path names a mount, not a secret in it");
}

static bool read_fields(struct vault_client *client, const char *path, const struct mount *mount,
                        const json_t **fields, struct error *error) {
    const char *key = path + mount->length;
    AUTO_FREE char *versioned = memory_format("%.*sdata/%s", (int)mount->length, path, key);
    struct vault_reply reply;
    if (!vault_get(client, mount->version == 2 ? versioned : path, &reply, error))
        return false;
    /* `vault read` takes a v2 path with its data/ written out. */
    bool is_missing = reply.status == 403 || (reply.status == 404 && !member(reply.body, "data", "metadata"));
    if (mount->version == 2 && is_missing && strncmp(key, "data/", strlen("data/")) == 0 &&
        !vault_get(client, path, &reply, error))
        return false;
    if (reply.status != 200)
        return explain_status(&reply, error);
    *fields = mount->version == 2 ? member(reply.body, "data", "data") : json_object_get(reply.body, "data");
    return json_is_object(*fields) || fail(error, "the reply has no data");
}

static bool take_field(const json_t *fields, const char *name, struct buffer *value, struct error *error) {
    const json_t *field = json_object_get(fields, name);
    if (!field)
        return fail(error, "it has no field '%s'", name);
    if (!json_is_string(field))
        return fail(error, "its field '%s' is not a string", name);
    buffer_append(value, (struct slice){json_string_value(field), json_string_length(field)});
    return true;
}

static bool fetch(const struct policy *policy, const struct secret *secret, struct buffer *value,
                  struct error *error) {
    struct vault_client *client = vault_client_new(&policy->vault, error);
    struct mount mount;
    const json_t *fields = NULL;
    bool is_fetched = client && find_mount(client, secret, &mount, error) &&
                      read_fields(client, secret->vault_path, &mount, &fields, error) &&
                      take_field(fields, secret->field, value, error);
    vault_client_free(client);
    return is_fetched ||
           fail_within(error, "%s in Vault at %s", secret->vault_path, vault_address(&policy->vault));
}

const struct backend vault_backend = {fetch};
