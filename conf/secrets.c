/* The policy's `secrets`, and the `auth` slots that they go into. */
#include "base/system.h"
#include "conf/loader.h"

enum {
    DEFAULT_REFRESH_MS = 5 * MINUTES,
    AUTH_TEXT_LIMIT = 256,
};

struct secret *secret_add(struct loader *loader, const char *name) {
    struct secret *secret = arena_new(loader->arena, sizeof *secret);
    secret->name = arena_copy(loader->arena, name, strlen(name));
    secret->index = loader->policy->secrets.count;
    vector_push(loader->arena, &loader->policy->secrets, secret);
    table_put(&loader->secrets_by_name, NULL, slice_of(name), secret);
    return secret;
}

static bool read_kv_version(struct loader *loader, const struct node *node, void *slot) {
    return read_bounded(loader, node, 2, slot);
}

/* Without slashes at either end, as Vault's own command reads it. */
static bool read_vault_path(struct loader *loader, const struct node *node, void *slot) {
    if (!expect_text(loader, node))
        return false;
    struct slice path = slice_of(node->text + strspn(node->text, "/"));
    while (path.length && path.data[path.length - 1] == '/')
        path.length--;
    *(const char **)slot = arena_copy(loader->arena, path.data, path.length);
    return path.length || reject(loader, node, "the path is empty");
}

static bool settle_vault_secret(struct loader *loader, const struct node *node, struct secret *secret) {
    if (!secret->field)
        return reject(loader, node, "a Vault secret needs `field`, the key whose value is the secret");
    if (!secret->mount != !secret->kv_version)
        return reject(loader, node, "`mount` and `kv_version` go together");
    size_t length = secret->mount ? strlen(secret->mount) : 0;
    if (length &&
        (strncmp(secret->vault_path, secret->mount, length) != 0 || secret->vault_path[length] != '/'))
        return reject(loader, node, "the path '%s' is not below the mount '%s'", secret->vault_path,
                      secret->mount);
    if (!secret->refresh_ms)
        secret->refresh_ms = DEFAULT_REFRESH_MS;
    secret->kind = SECRET_VAULT;
    return true;
}

static bool read_secret(struct loader *loader, const struct node *node, struct secret *secret) {
    static const struct key keys[] = {
        {"file", read_path, offsetof(struct secret, file)},
        {"env", read_variables, offsetof(struct secret, variables)},
        {"vault", read_vault_path, offsetof(struct secret, vault_path)},
        {"field", read_text, offsetof(struct secret, field)},
        {"refresh", read_duration, offsetof(struct secret, refresh_ms)},
        {"mount", read_vault_path, offsetof(struct secret, mount)},
        {"kv_version", read_kv_version, offsetof(struct secret, kv_version)},
        {0},
    };
    if (node->kind == NODE_TEXT)
        return reject(loader, node,
                      "a policy holds no secret values; say where it is: {file: PATH}, {env: NAME} or "
                      "{vault: PATH, field: KEY}");
    if (!read_mapping(loader, node, "a secret", keys, secret))
        return false;
    if (!!secret->file + !!secret->variables.count + !!secret->vault_path != 1)
        return reject(loader, node, "the secret '%s' needs exactly one of file, env and vault", secret->name);
    if (secret->vault_path)
        return settle_vault_secret(loader, node, secret);
    if (secret->field || secret->refresh_ms || secret->mount || secret->kv_version)
        return reject(loader, node, "field, refresh, mount and kv_version go only with vault");
    secret->kind = secret->file ? SECRET_FILE : SECRET_ENV;
    return true;
}

bool read_secrets(struct loader *loader, const struct node *node, void *unused) {
    if (node->kind != NODE_MAPPING && node->kind != NODE_EMPTY)
        return reject(loader, node, "secrets must be a mapping of `name: {file: PATH}`");
    for (size_t i = 0; i < node->children.count; i += 2) {
        const struct node *name = node->children.items[i];
        if (!slice_is_word(slice_of(name->text), "-_./"))
            return reject(loader, name, "a secret's name may have only letters, digits and - _ . /");
        if (!read_secret(loader, node->children.items[i + 1], secret_add(loader, name->text)))
            return false;
    }
    return true;
}

bool read_secret_name(struct loader *loader, const struct node *node, void *slot) {
    struct secret **secret = slot;
    if (!expect_text(loader, node))
        return false;
    *secret = table_get(&loader->secrets_by_name, NULL, slice_of(node->text));
    return *secret || reject(loader, node, "there is no secret named '%s' under `secrets`", node->text);
}

static bool read_auth_type(struct loader *loader, const struct node *node, void *slot) {
    static const char *const names[] = {[AUTH_BEARER] = "bearer",
                                        [AUTH_HEADER] = "header",
                                        [AUTH_BASIC] = "basic",
                                        [AUTH_QUERY] = "query",
                                        0};
    size_t index = 0;
    if (!read_choice(loader, node, names, &index))
        return false;
    *(enum auth_type *)slot = (enum auth_type)index;
    return true;
}

/* It ends up in a request's head. It may be empty. */
static bool read_auth_text(struct loader *loader, const struct node *node, void *slot) {
    if (node->kind != NODE_TEXT)
        return expect_text(loader, node);
    size_t length = strlen(node->text);
    for (size_t i = 0; i < length; i++)
        if (ascii_is_control(node->text[i]) || i == AUTH_TEXT_LIMIT)
            return reject(loader, node, "the value has a control character, or more than %d characters",
                          AUTH_TEXT_LIMIT);
    *(const char **)slot = arena_copy(loader->arena, node->text, length);
    return true;
}

static bool is_reserved_header(const char *name) {
    static const char *const reserved[] = {
        "host",    "content-length", "transfer-encoding", "connection",       "keep-alive", "te", "trailer",
        "upgrade", "expect",         "accept-encoding",   "content-encoding",
    };
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (slice_equals_any_case(slice_of(name), slice_of(reserved[i])))
            return true;
    return false;
}

static const char *auth_problem(const struct auth *auth) {
    bool is_named = auth->type == AUTH_HEADER || auth->type == AUTH_QUERY;
    if (is_named != (auth->name != NULL))
        return is_named ? "this auth type needs `name`" : "`name` goes only with type: header or type: query";
    if ((auth->type == AUTH_BASIC) != (auth->user != NULL))
        return auth->user ? "`user` goes only with type: basic" : "basic auth needs `user`";
    if (auth->prefix && auth->type != AUTH_HEADER)
        return "`prefix` goes only with type: header";
    if (auth->user && strchr(auth->user, ':'))
        return "a Basic user name may not have a colon";
    if (auth->type == AUTH_HEADER && !slice_is_token(slice_of(auth->name)))
        return "`name` is not a valid header name";
    if (auth->type == AUTH_HEADER && is_reserved_header(auth->name))
        return "that header frames the request, and cannot hold a secret";
    if (auth->type == AUTH_QUERY && !slice_is_word(slice_of(auth->name), "-_.~$"))
        return "a query parameter's name may have only letters, digits and - _ . ~ $";
    return NULL;
}

bool read_auth(struct loader *loader, const struct node *node, void *slot) {
    static const struct key keys[] = {
        {"type", read_auth_type, offsetof(struct auth, type)},
        {"name", read_auth_text, offsetof(struct auth, name)},
        {"prefix", read_auth_text, offsetof(struct auth, prefix)},
        {"user", read_auth_text, offsetof(struct auth, user)},
        {0},
    };
    struct auth *auth = slot;
    if (!(node->kind == NODE_TEXT ? read_auth_type(loader, node, &auth->type)
                                  : read_mapping(loader, node, "auth", keys, auth)))
        return false;
    const char *problem = auth_problem(auth);
    return !problem || reject(loader, node, "%s", problem);
}

const struct credential *credential_intern(struct loader *loader, struct secret *secret,
                                           const struct auth *auth) {
    struct auth slot = {
        .type = auth->type,
        .name = auth->name ? auth->name : "Authorization",
        .prefix = auth->prefix ? auth->prefix : "",
        .user = auth->user ? auth->user : "",
    };
    AUTO_FREE char *key = memory_format("%d\n%s\n%s\n%s", slot.type, slot.name, slot.prefix, slot.user);
    struct credential *credential = table_get(&loader->seen, secret, slice_of(key));
    if (credential)
        return credential;
    credential = arena_new(loader->arena, sizeof *credential);
    *credential = (struct credential){loader->policy->credentials.count, secret, slot};
    secret->goes_in_header |= slot.type == AUTH_BEARER || slot.type == AUTH_HEADER;
    vector_push(loader->arena, &loader->policy->credentials, credential);
    vector_push(loader->arena, &secret->credentials, credential);
    table_put(&loader->seen, secret, slice_of(key), credential);
    return credential;
}
