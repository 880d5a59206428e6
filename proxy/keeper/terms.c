#include "proxy/keeper/terms.h"

#include "base/file.h"
#include "certs/authority.h"
#include "conf/locations.h"
#include "proxy/secrets/vault_client.h"

#include <stdio.h>
#include <stdlib.h>

static void send_each(struct channel *launcher, enum control_type type, const string_vector *values) {
    vector_each (value, values)
        channel_send(launcher, &(struct control_message){type, {slice_of(*value)}});
}

static void send_path(struct channel *launcher, enum control_type type, const char *path, const char *what) {
    AUTO_ARENA struct arena arena = {0};
    if (path && *path)
        channel_send(launcher, &(struct control_message){
                                   type, {slice_of(path_absolute(&arena, NULL, path)), slice_of(what)}});
}

static void send_secret_sources(struct channel *launcher, const struct policy *policy) {
    AUTO_ARENA struct arena arena = {0};
    bool uses_vault = false;
    vector_each (secret, &policy->secrets) {
        send_each(launcher, CONTROL_TERM_SECRET_VARIABLE, &(*secret)->variables);
        send_path(launcher, CONTROL_TERM_HIDDEN_PATH, (*secret)->file,
                  arena_format(&arena, "the secret '%s'", (*secret)->name));
        uses_vault |= (*secret)->kind == SECRET_VAULT;
    }
    if (!uses_vault)
        return;
    channel_send(launcher, &(struct control_message){CONTROL_TERM_SECRET_VARIABLE, {SLICE("VAULT_TOKEN")}});
    send_path(launcher, CONTROL_TERM_HIDDEN_PATH, vault_token_file(&policy->vault, &arena),
              "the Vault token");
    send_path(launcher, CONTROL_TERM_HIDDEN_PATH, getenv("VAULT_CLIENT_KEY"), "the Vault client key");
    send_path(launcher, CONTROL_TERM_FIXED_PATH, policy->vault.ca ? policy->vault.ca : getenv("VAULT_CACERT"),
              "Vault's CA");
}

static void send_own_files(struct channel *launcher, const struct policy *policy) {
    AUTO_ARENA struct arena arena = {0};
    send_path(launcher, CONTROL_TERM_HIDDEN_PATH, policy->path, "the policy");
    send_path(launcher, CONTROL_TERM_HIDDEN_PATH, policy->audit, "the audit log");
    send_path(launcher, CONTROL_TERM_HIDDEN_PATH, policy->state, "the proxy's state");
    send_path(launcher, CONTROL_TERM_HIDDEN_PATH, policy->control, "the control socket");
    send_path(launcher, CONTROL_TERM_FIXED_PATH, policy->upstream.ca, "upstream.ca");
    send_path(launcher, CONTROL_TERM_FIXED_PATH, getenv("SSL_CERT_FILE"), "the roots in SSL_CERT_FILE");
    /* A later run would obey whatever a sandbox wrote there. */
    string_vector defaults = location_policies(&arena);
    vector_each (path, &defaults)
        send_path(launcher, CONTROL_TERM_FIXED_PATH, *path, "the default policy");
}

bool terms_send(struct keeper *keeper, struct channel *launcher, struct error *error) {
    const struct policy *policy = keeper->policy;
    send_each(launcher, CONTROL_TERM_READ_ONLY, &policy->sandbox.read_only);
    send_each(launcher, CONTROL_TERM_WRITABLE, &policy->sandbox.writable);
    send_each(launcher, CONTROL_TERM_VARIABLE, &policy->sandbox.variables);
    send_each(launcher, CONTROL_TERM_PLACEHOLDER, &policy->placeholders);
    send_secret_sources(launcher, policy);
    send_own_files(launcher, policy);
    channel_send(launcher, &(struct control_message){CONTROL_DONE});

    struct authority *authority = keeper_authority(keeper, error);
    if (!authority || !authority_renew_if_due(authority, time(NULL), error))
        return false;
    AUTO_BUFFER struct buffer pem = {0};
    authority_append_certificate(authority, &pem);
    AUTO_FREE char *hash = memory_format("%08lx", authority_subject_hash(authority));
    channel_send(launcher, &(struct control_message){CONTROL_TRUST, {buffer_slice(&pem), slice_of(hash)}});
    return true;
}
