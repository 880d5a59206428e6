#include "conf/loading/secrets.h"

#include "base/file.h"
#include "base/system.h"
#include "conf/loading/budget.h"
#include "conf/loading/minted.h"
#include "conf/loading/secret_names.h"
#include "conf/loading/values.h"

enum {
    INPUT_DEPTH_LIMIT = 8,
    COMMAND_TIMEOUT_LIMIT_MS = 25 * SECONDS, /* a request waits 30 s for its secret */
};

static bool read_kv_version(struct loader *loader, const struct node *node, void *slot) {
    return read_bounded(loader, node, 2, slot);
}

/* Drops slashes at either end, as Vault's own command does. */
static bool read_vault_path(struct loader *loader, const struct node *node, void *slot) {
    if (!expect_text(loader, node))
        return false;
    struct slice path = slice_of(node->text + strspn(node->text, "/"));
    while (path.length && path.data[path.length - 1] == '/')
        path.length--;
    *(const char **)slot = arena_copy(loader->arena, path.data, path.length);
    return path.length || reject(loader, node, "the path is empty");
}

static bool read_data(struct loader *loader, const struct node *node, void *slot) {
    *(const char **)slot = node_as_json(loader->arena, node);
    return node->kind == NODE_MAPPING ||
           reject(loader, node, "data must be a mapping of `name: value`; {} is an empty one");
}

static bool read_command(struct loader *loader, const struct node *node, void *slot) {
    struct secret *secret = slot;
    return read_command_words(loader, node, &secret->command, &secret->folder);
}

static const struct key secret_keys[] = {
    /* One key for each kind, in the order of `kinds` in read_secret(). */
    {"file", read_path, offsetof(struct secret, file)},
    {"env", read_variables, offsetof(struct secret, variables), &texts_shape},
    {"vault", read_vault_path, offsetof(struct secret, vault_path)},
    {"command", read_command, 0, &texts_shape},
    {"oauth2", read_oauth2, 0, &oauth2_shape},
    {"google", read_google, 0, &google_shape},
    {"github_app", read_github_app, 0, &github_app_shape},

    {"field", read_text, offsetof(struct secret, field)},
    {"data", read_data, offsetof(struct secret, vault_data),
     &(const struct shape){SHAPE_NAMED, .item = &(const struct shape){SHAPE_ANY}}},
    {"mount", read_vault_path, offsetof(struct secret, mount)},
    {"kv_version", read_kv_version, offsetof(struct secret, kv_version)},
    {"refresh", read_duration, offsetof(struct secret, refresh_ms)},
    {"max_stale", read_duration, offsetof(struct secret, max_stale_ms)},
    {"timeout", read_duration, offsetof(struct secret, timeout_ms)},
    {"rate", read_rate, offsetof(struct secret, quota)},
    {"budget", read_budget, offsetof(struct secret, quota.budget), &budget_shape},
    {0},
};
const struct shape secrets_shape = {SHAPE_NAMED, .item = MAPPING_OF(secret_keys)};

static const char *vault_problem(const struct secret *secret) {
    size_t length = secret->mount ? strlen(secret->mount) : 0;
    if (!secret->field)
        return "a Vault secret needs `field`, the key whose value is the secret";
    if (!secret->mount != !secret->kv_version)
        return "`mount` and `kv_version` go together";
    if (secret->mount && secret->vault_data)
        return "`data` would overwrite what is in a KV engine";
    return length && (strncmp(secret->vault_path, secret->mount, length) != 0 ||
                      secret->vault_path[length] != '/')
               ? "the path is not below the mount"
               : NULL;
}

static const char *secret_problem(const struct secret *secret) {
    bool is_command = secret->kind == SECRET_COMMAND;
    if (secret->timeout_ms && !is_command)
        return "timeout goes only with command";
    if (secret->kind == SECRET_VAULT)
        return vault_problem(secret);
    if (secret->mount || secret->kv_version || secret->vault_data || secret->max_stale_ms)
        return "data, mount, kv_version and max_stale go only with vault";
    if (secret->refresh_ms && !is_command)
        return "refresh goes only with vault and command";
    if (secret->field && secret->kind >= SECRET_OAUTH2)
        return "field goes only with file, env, vault and command";
    return secret->timeout_ms > COMMAND_TIMEOUT_LIMIT_MS ? "a command's timeout is at most 25s" : NULL;
}

static bool read_secret(struct loader *loader, const struct node *node, struct secret *secret) {
    static const enum secret_kind kinds[] = {SECRET_FILE,   SECRET_ENV,    SECRET_VAULT,     SECRET_COMMAND,
                                             SECRET_OAUTH2, SECRET_GOOGLE, SECRET_GITHUB_APP};
    if (node->kind == NODE_TEXT)
        return reject(loader, node,
                      "a policy holds no secret values; say where it is: {file: PATH}, {env: NAME} or "
                      "{vault: PATH, field: KEY}");
    if (!read_mapping(loader, node, "a secret", secret_keys, secret))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct node *value = mapping_find(node, secret_keys[i].name);
        if (!value)
            continue;
        count++;
        secret->kind = kinds[i];
        secret->source =
            arena_format(loader->arena, "%s %s %s %u", secret_keys[i].name,
                         secret->vault_path ? secret->vault_path : node_as_json(&loader->scratch, value),
                         secret->vault_data ? secret->vault_data : "", secret->kv_version);
    }
    if (count != 1)
        return reject(
            loader, node,
            "the secret '%s' needs exactly one of file, env, vault, command, oauth2, google and github_app",
            secret->name);
    if (layer_is_added(loader->layer.kind) && loader->layer.path) /* its relative paths mean other files */
        secret->source = arena_format(loader->arena, "%s %s", secret->source, loader->layer.path);
    const char *problem = secret_problem(secret);
    return !problem || reject(loader, node, "%s", problem);
}

bool read_secrets(struct loader *loader, const struct node *node, void *unused) {
    if (node->kind != NODE_MAPPING && node->kind != NODE_EMPTY)
        return reject(loader, node, "secrets must be a mapping of `name: {file: PATH}`");
    size_t first = loader->policy->secrets.count;
    /* All are declared first, since a secret may name a later one. */
    for (size_t i = 0; i < node->children.count; i += 2) {
        const struct node *name = node->children.items[i];
        const char *full_name = secret_full_name(loader, name->text);
        if (policy_secret(loader->policy, slice_of(full_name)))
            return reject(loader, name, "there is a secret named '%s' already", name->text);
        secret_add(loader, full_name)->place = name->place;
    }
    bool is_read = true;
    for (size_t i = 0; i < node->children.count; i += 2) {
        const struct node *name = node->children.items[i];
        is_read &= keep_going(
            loader, slice_is_word(slice_of(name->text), "-_./")
                        ? read_secret(loader, node->children.items[i + 1],
                                      loader->policy->secrets.items[first + i / 2])
                        : reject(loader, name, "a secret's name may have only letters, digits and - _ . /"));
    }
    return is_read;
}

/* Extends the secret's `source` to name all that its value depends on, so that a reload keeps a value only if
 * none of that changed. Then links the secrets that have the same source. */
static bool complete_source(struct loader *loader, struct secret *secret, unsigned depth) {
    const struct parent_settings *parent = loader->policy->upstream.parent;
    if (secret->first_of_source)
        return true;
    if (depth > INPUT_DEPTH_LIMIT)
        return fail_at(loader->error, &secret->place,
                       "the secret '%s' is made from itself, or from a chain of over %d others", secret->name,
                       INPUT_DEPTH_LIMIT);
    if (secret->is_document && secret->is_sent)
        return fail_at(loader->error, &secret->place,
                       "the secret '%s' is a key or a certificate, so no rule may send it as its `secret`",
                       secret->name);
    if (secret->kind >= SECRET_OAUTH2 && parent && parent->credential)
        secret->inputs[INPUT_PARENT_PASSWORD] = parent->credential->secret;
    const char *place = secret->held_as ? secret->held_as : secret->file;
    const char *source = secret->source ? secret->source
                                        : arena_format(&loader->scratch, "%s %s", secret->name,
                                                       place ? place : secret->variables.items[0]);
    for (size_t i = 0; i < INPUT_COUNT; i++) {
        struct secret *input = (struct secret *)secret->inputs[i];
        if (input && !complete_source(loader, input, depth + 1))
            return false;
        source = input ? arena_format(&loader->scratch, "%s (%s %s)", source, input->source,
                                      input->field ? input->field : "")
                       : source;
    }
    secret->source = arena_format(loader->arena, "%s %s", source,
                                  secret->kind == SECRET_VAULT ? loader->policy->vault.identity : "");
    struct secret *first = table_get(&loader->seen, &loader->policy->secrets, slice_of(secret->source));
    secret->first_of_source = first ? first : secret;
    if (!first) {
        table_put(&loader->seen, &loader->policy->secrets, slice_of(secret->source), secret);
        return true;
    }
    secret->next_of_source = first->next_of_source;
    first->next_of_source = secret;
    return true;
}

bool secrets_finish(struct loader *loader) {
    vector_each (secret, &loader->policy->secrets)
        if (!complete_source(loader, *secret, 0))
            return false;
    return true;
}
