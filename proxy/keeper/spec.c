#include "proxy/keeper/spec.h"

#include "base/file.h"
#include "certs/bundle.h"
#include "conf/judging/matcher.h"
#include "conf/model/locations.h"
#include "proxy/keeper/ca/authority.h"
#include "proxy/keeper/ca/java_store.h"
#include "proxy/keeper/reach.h"
#include "proxy/keeper/secrets/local/command_files.h"
#include "proxy/keeper/secrets/vault/client.h"

#include <stdio.h>
#include <stdlib.h>

static void send_each(struct channel *launcher, enum control_type type, const string_vector *values) {
    vector_each (value, values)
        channel_send(launcher, &(struct control_message){type, {slice_of(*value)}});
}

static bool uses_vault(const struct policy *policy) {
    vector_each (secret, &policy->secrets)
        if ((*secret)->kind == SECRET_VAULT)
            return true;
    return false;
}

static void send_secret_variables(struct channel *launcher, const struct policy *policy) {
    vector_each (secret, &policy->secrets)
        send_each(launcher, CONTROL_SPEC_SECRET_VARIABLE, &(*secret)->variables);
    if (!uses_vault(policy))
        return;
    channel_send(launcher, &(struct control_message){CONTROL_SPEC_SECRET_VARIABLE, {SLICE("VAULT_TOKEN")}});
    channel_send(launcher, &(struct control_message){CONTROL_SPEC_SECRET_VARIABLE, {SLICE("BAO_TOKEN")}});
}

struct visitor {
    spec_visitor *visit;
    void *context;
};

static void visit_path(const struct visitor *visitor, enum control_type type, const char *path,
                       const char *what) {
    AUTO_ARENA struct arena arena = {0};
    if (path && *path)
        visitor->visit(
            visitor->context,
            &(struct control_message){type, {slice_of(path_absolute(&arena, NULL, path)), slice_of(what)}});
}

static void visit_fixed_path(void *visitor, const char *path, const char *what) {
    visit_path(visitor, CONTROL_SPEC_FIXED_PATH, path, what);
}

static void visit_secret_sources(const struct visitor *visitor, const struct policy *policy) {
    AUTO_ARENA struct arena arena = {0};
    vector_each (secret, &policy->secrets)
        visit_path(visitor, CONTROL_SPEC_HIDDEN_PATH, (*secret)->file,
                   arena_format(&arena, "the secret '%s'", (*secret)->name));
    if (!uses_vault(policy))
        return;
    visit_path(visitor, CONTROL_SPEC_HIDDEN_PATH, policy->vault.login.proof_file,
               "the proof for Vault's login");
    visit_path(visitor, CONTROL_SPEC_HIDDEN_PATH, vault_token_file(&policy->vault, &arena),
               "the Vault token");
    const char *key = vault_setting(policy->vault.client_key, "CLIENT_KEY");
    visit_path(visitor, CONTROL_SPEC_HIDDEN_PATH,
               key ? key : vault_setting(policy->vault.client_certificate, "CLIENT_CERT"),
               "the Vault client key");
    visit_path(visitor, CONTROL_SPEC_FIXED_PATH, vault_setting(NULL, "CAPATH"), "Vault's CA");
    visit_path(visitor, CONTROL_SPEC_FIXED_PATH, vault_setting(policy->vault.ca, "CACERT"), "Vault's CA");
}

static void visit_own_files(const struct visitor *visitor, const struct policy *policy) {
    AUTO_ARENA struct arena arena = {0};
    visit_path(visitor, CONTROL_SPEC_HIDDEN_PATH, policy->path, "the policy");
    visit_path(visitor, CONTROL_SPEC_HIDDEN_PATH, policy_audit_path(policy), "the audit log");
    visit_path(visitor, CONTROL_SPEC_HIDDEN_PATH, policy->state, "the proxy's state");
    visit_path(visitor, CONTROL_SPEC_HIDDEN_PATH, policy->control, "the control socket");
    vector_each (listen, &policy->listen)
        visit_path(visitor, CONTROL_SPEC_HIDDEN_PATH, listen->key, "the key of a `listen` address");
    visit_path(visitor, CONTROL_SPEC_FIXED_PATH, policy->prices, "the prices of models");
    visit_path(visitor, CONTROL_SPEC_FIXED_PATH, policy->upstream.ca, "upstream.ca");
    visit_path(visitor, CONTROL_SPEC_FIXED_PATH, getenv("SSL_CERT_FILE"), "the roots in SSL_CERT_FILE");
    /* These are guarded even if they are not in use, since a later run would obey a policy that a sandbox
     * wrote there. */
    string_vector defaults = location_policies(&arena);
    vector_each (path, &defaults)
        visit_path(visitor, CONTROL_SPEC_FIXED_PATH, *path, "the default policy");
    vector_each (path, &policy->tool_settings_paths)
        visit_path(visitor, CONTROL_SPEC_FIXED_PATH, *path,
                   "the settings that a preset takes its hosts from");
}

void spec_visit_guarded_paths(const struct policy *policy, spec_visitor *visit, void *context) {
    struct visitor visitor = {visit, context};
    visit_secret_sources(&visitor, policy);
    command_files_visit(policy, visit_fixed_path, &visitor);
    visit_own_files(&visitor, policy);
}

static void send_settings(struct channel *launcher, const struct sandbox_settings *settings) {
    struct control_number index;
    struct control_number amount;
    for (size_t i = 0; i < SETTING_LIST_COUNT; i++)
        vector_each (item, &settings->lists[i])
            channel_send(launcher,
                         &(struct control_message){CONTROL_SPEC_LIST_ITEM,
                                                   {control_format_number(&index, i), slice_of(*item)}});
    for (size_t i = 0; i < AMOUNT_COUNT; i++)
        if (settings->amounts[i])
            channel_send(launcher,
                         &(struct control_message){CONTROL_SPEC_AMOUNT,
                                                   {control_format_number(&index, i),
                                                    control_format_number(&amount, settings->amounts[i])}});
}

static void send_file(struct channel *launcher, const struct generated_file *file) {
    struct slice rest = slice_of(file->text);
    do {
        struct slice piece = slice_first(rest, CONTROL_SIZE_LIMIT / 2);
        channel_send(launcher, &(struct control_message){CONTROL_SPEC_FILE, {slice_of(file->path), piece}});
        rest = slice_skip(rest, piece.length);
    } while (rest.length);
}

static bool send_trust(struct keeper *keeper, const struct profile *profile, struct channel *launcher,
                       struct error *error) {
    struct authority *authority = keeper_authority(keeper, error);
    if (!authority || !authority_renew_if_due(authority, time(NULL), error))
        return false;
    AUTO_BUFFER struct buffer pem = {0};
    authority_append_certificate(authority, &pem);

    /* The system's roots are needed only if the profile has tunnels. Elsewhere a client sees only our
     * certificates. */
    AUTO_BUFFER struct buffer roots = {0};
    AUTO_BUFFER struct buffer store = {0};
    buffer_append(&roots, buffer_slice(&pem));
    if (matcher_has_tunnels(profile->matcher) && !bundle_begin(&roots, error))
        return false;
    java_store_write(buffer_slice(&roots), &store);
    AUTO_CLOSE int java_store = descriptor_holding(buffer_slice(&store));
    if (java_store < 0)
        return fail(error, "cannot pass the trust store on: %m");
    AUTO_FREE char *hash = memory_format("%08lx", authority_subject_hash(authority));
    channel_send(launcher, &(struct control_message){CONTROL_TRUST,
                                                     {buffer_slice(&pem), slice_of(hash)},
                                                     .descriptors = {java_store},
                                                     .descriptor_count = 1});
    return true;
}

bool spec_send(struct keeper *keeper, const struct profile *profile, bool is_for_container, bool wants_reach,
               struct channel *launcher, struct error *error) {
    const struct policy *policy = keeper->policy;
    send_settings(launcher, &profile->preset_sandbox);
    send_settings(launcher, &profile->sandbox);
    send_each(launcher, CONTROL_SPEC_PLACEHOLDER, &profile->placeholders);
    /* An image keeps its own apt sources, since the host's may be of another distribution. */
    vector_each (file, &profile->files)
        if (!is_for_container || !path_below("/etc/apt", file->path))
            send_file(launcher, file);
    struct control_number number;
    vector_each (port, &profile->host_ports)
        channel_send(launcher, &(struct control_message){CONTROL_SPEC_HOST_PORT,
                                                         {control_format_number(&number, *port)}});
    vector_each (note, &policy->notes)
        channel_send(launcher, &(struct control_message){
                                   CONTROL_NOTICE, {{0}, slice_of(note->subject), slice_of(note->text)}});
    send_secret_variables(launcher, policy);
    spec_visit_guarded_paths(policy, channel_send_to, launcher);
    AUTO_BUFFER struct buffer reach = {0};
    if (wants_reach)
        reach_describe(profile, &reach);
    channel_send(launcher, &(struct control_message){CONTROL_DONE, {buffer_slice(&reach)}});
    return send_trust(keeper, profile, launcher, error);
}

void spec_send_inbound(const struct profile *profile, struct channel *wrapper) {
    AUTO_ARENA struct arena arena = {0};
    const char *inbound = inbound_format(&arena, &profile->inbound);
    channel_send(wrapper, &(struct control_message){CONTROL_SPEC_INBOUND, {slice_of(inbound)}});
}
