#include "proxy/keeper/rates.h"

#include "base/file.h"
#include "proxy/common/worker_protocol.h"
#include "proxy/keeper/ledger.h"
#include "proxy/keeper/secrets/fetch/value.h"
#include "proxy/keeper/secrets/vault/client.h"
#include "proxy/keeper/session.h"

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

static const struct account *secret_account(struct keeper *keeper, struct slice name) {
    struct keeper_config *config = &keeper->config;
    const struct secret *secret = policy_secret(keeper->policy, name);
    if (!secret || !secret->quota.count)
        return NULL;
    struct account *account = table_get(&config->rates, secret, SLICE(""));
    if (!account) {
        AUTO_BUFFER struct buffer identity = {.is_secret = true};
        append_identity(&identity, keeper->policy, secret);
        account = arena_new(&config->arena, sizeof *account);
        *account = (struct account){
            .name = digest_of(buffer_slice(&identity)), .quota = &secret->quota, .is_durable = true};
        table_put(&config->rates, secret, SLICE(""), account);
    }
    return account;
}

static const struct quota *rule_quota(struct keeper_config *config, struct slice name) {
    const struct quota *known = table_get(&config->rates, NULL, name);
    if (known)
        return known;
    vector_each (profile, &config->policy->profiles)
        vector_each (rule, &(*profile)->allow)
            if ((*rule)->quota && (*rule)->quota->count)
                table_add(&config->rates, NULL, slice_of(rate_name((*rule)->quota).hex),
                          (void *)(*rule)->quota);
    return table_get(&config->rates, NULL, name);
}

static struct account rule_account(struct keeper *keeper, struct slice tenant, const struct quota *quota) {
    const struct session *session = session_find(keeper, tenant);
    AUTO_FREE char *identity = memory_format("rule %.*s %s", SLICE_ARGS(tenant), quota->key);
    return (struct account){
        .name = digest_of(slice_of(identity)), .quota = quota, .is_durable = !session || session->is_network};
}

/* Returns how many accounts the request is counted in. The worker parses hostile traffic, so the result is 0
 * if it names an unknown tenant, or a rate that the policy does not have. */
static size_t find_accounts(struct keeper *keeper, const struct control_message *question,
                            struct account accounts[LEDGER_ACCOUNT_LIMIT]) {
    size_t count = 0;
    if (!keeper_knows_tenant(keeper, question->fields[1]))
        return 0;
    if (question->fields[2].length) {
        const struct quota *quota = rule_quota(&keeper->config, question->fields[2]);
        if (!quota)
            return 0;
        accounts[count++] = rule_account(keeper, question->fields[1], quota);
    }
    for (struct slice names = question->fields[3]; names.length;) {
        const struct account *account = secret_account(keeper, slice_take_until(&names, ' '));
        if (!account || count == LEDGER_ACCOUNT_LIMIT)
            return 0;
        accounts[count++] = *account;
    }
    return count;
}

static bool take(const struct policy *policy, const struct account *accounts, size_t count, uint64_t wanted,
                 struct allowance *allowance) {
    static bool is_failing;
    bool was_failing = is_failing;
    struct error error;
    is_failing = !policy_require_path(policy->state, "state", &error) ||
                 !ledger_take(policy->state, accounts, count, wanted, allowance, &error);
    if (is_failing && !was_failing)
        log_line("requests under a `rate` are refused, since they cannot be counted: %s", error.text);
    return !is_failing;
}

void rates_answer(struct keeper *keeper, const struct control_message *question, struct channel *loop) {
    struct slice numbers = question->fields[0];
    uint64_t serial = 0;
    uint64_t wanted = 0;
    if (!slice_to_number(slice_take_until(&numbers, ' '), UINT64_MAX, &serial) ||
        !slice_to_number(numbers, UINT64_MAX, &wanted) || serial != keeper->config_serial)
        return; /* the worker asks again once it has the new policy */
    struct account accounts[LEDGER_ACCOUNT_LIMIT];
    size_t count = find_accounts(keeper, question, accounts);
    struct allowance allowance;
    struct control_number requests;
    struct control_number wait;
    struct control_message answer = {CONTROL_RATE};
    if (count && wanted <= RATE_BATCH_LIMIT && take(keeper->policy, accounts, count, wanted, &allowance)) {
        answer.fields[0] = control_format_number(&requests, allowance.requests);
        answer.fields[1] = control_format_number(&wait, allowance.wait_ms);
    }
    channel_send(loop, &answer);
}
