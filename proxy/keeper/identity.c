#include "proxy/keeper/identity.h"

#include "base/file.h"
#include "proxy/common/worker_protocol.h"
#include "proxy/keeper/secrets/fetch/value.h"
#include "proxy/keeper/secrets/vault/client.h"

#include <stdlib.h>

static void append_part(struct buffer *out, const char *text) {
    buffer_append(out, slice_of(text));
    buffer_append_byte(out, 0);
}

/* Links are resolved in the folder's path but not in the file's name, since secret managers point that link
 * at a new file for each version. */
static void append_file(struct buffer *out, const char *path) {
    AUTO_ARENA struct arena arena = {0};
    const char *folder = path_parent(&arena, path);
    AUTO_FREE char *real = realpath(folder, NULL);
    append_part(out, real ? real : folder);
    append_part(out, basename(path));
}

/* A word that names a file stands for that file's path. So `cat key` has a different account in each folder,
 * while `gh auth token` has one for all. */
static void append_word(struct buffer *out, const char *folder, const char *word) {
    AUTO_ARENA struct arena arena = {0};
    const char *path = path_absolute(&arena, folder, word);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        append_file(out, path);
    else
        append_part(out, word);
}

/* Appends text that identifies the secret by its source, so that every policy counts it in the same account,
 * whatever name and settings it has there. The digest of this text names a file in the ledger, so a change to
 * its form would reset every user's counts. */
static void append_identity(struct buffer *out, const struct policy *policy, const struct secret *secret) {
    struct error ignored; /* without the variable, its requests are refused anyway */
    if (secret->kind == SECRET_ENV) {
        append_part(out, "env");
        append_part(out, secret_from_environment(secret, &ignored));
    } else if (secret->file) {
        append_part(out, "file");
        append_file(out, secret->file);
    } else if (secret->kind == SECRET_VAULT) {
        struct slice address = slice_of(vault_address(&policy->vault));
        append_part(out, "vault");
        buffer_append(out, slice_first(address, address.length - slice_ends_with(address, SLICE("/"))));
        append_part(out, vault_setting(policy->vault.namespace, "NAMESPACE"));
        append_part(out, secret->vault_path);
    } else if (secret->kind == SECRET_COMMAND) {
        append_part(out, "command");
        vector_each (word, &secret->command)
            if (*word)
                append_word(out, secret->folder, *word);
    } else {
        append_part(out, "minted");
        append_part(out, secret->minting.url);
        append_part(out, secret->minting.client);
        append_part(out, secret->minting.installation);
        append_part(out, secret->minting.subject);
        const struct secret *own = secret->inputs[secret->minting.client ? INPUT_REFRESH_TOKEN : INPUT_KEY];
        if (own)
            append_identity(out, policy, own);
    }
    append_part(out, secret->field);
}

struct digest identity_of_secret(struct keeper_config *config, const struct secret *secret) {
    struct digest *known = table_get(&config->accounts, secret, SLICE(""));
    if (!known) {
        AUTO_BUFFER struct buffer identity = {.is_secret = true};
        append_identity(&identity, config->policy, secret);
        known = arena_new(&config->arena, sizeof *known);
        *known = digest_of(buffer_slice(&identity));
        table_put(&config->accounts, secret, SLICE(""), known);
    }
    return *known;
}

/* A container's accounts outlast it, so no other user's sandbox may spend or delete them by taking its id. */
static void append_owner(struct buffer *out, const struct session *session) {
    if (session && session->label.is_container)
        buffer_append_format(out, "container %u ", session->caller.user);
}

struct digest identity_of_rule(struct slice tenant, const struct session *session,
                               const struct quota *quota) {
    AUTO_BUFFER struct buffer identity = {0};
    append_owner(&identity, session);
    buffer_append_format(&identity, "rule %.*s %s", SLICE_ARGS(tenant), quota->key);
    return digest_of(buffer_slice(&identity));
}

struct digest identity_of_sandbox(const struct session *session) {
    AUTO_BUFFER struct buffer identity = {0};
    append_owner(&identity, session);
    buffer_append_format(&identity, "sandbox %s", session->sandbox);
    return digest_of(buffer_slice(&identity));
}

const struct quota *identity_find_quota(struct keeper_config *config, struct slice name) {
    const struct quota *known = table_get(&config->accounts, NULL, name);
    if (known)
        return known;
    vector_each (profile, &config->policy->profiles)
        vector_each (rule, &(*profile)->allow)
            if ((*rule)->quota)
                table_add(&config->accounts, NULL, slice_of(quota_name((*rule)->quota).hex),
                          (void *)(*rule)->quota);
    return table_get(&config->accounts, NULL, name);
}
