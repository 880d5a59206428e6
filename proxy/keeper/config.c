#include "proxy/keeper/config.h"

#include "base/control.h"
#include "base/file.h"
#include "certs/bundle.h"
#include "certs/openssl.h"
#include "conf/load.h"
#include "conf/prices.h"
#include "proxy/common/certified_key.h"
#include "proxy/keeper/secrets/fetch/value.h"

#include <stdlib.h>
#include <string.h>

enum {
    LISTENER_FILE_LIMIT = CONTROL_SIZE_LIMIT / 2 - 1024
};

static bool read_extra_roots(const struct policy *policy, struct buffer *pem, struct error *error) {
    if (!policy->upstream.ca)
        return true;
    AUTO_BUFFER struct buffer content = {.is_secret = true};
    if (!file_read(policy->upstream.ca, BUNDLE_SIZE_LIMIT, &content, error))
        return fail_within(error, "upstream.ca");
    return pem_copy_certificates(buffer_slice(&content), pem) ||
           fail(error, "upstream.ca: %s has no PEM certificate, or a damaged one", policy->upstream.ca);
}

/* Refuses a pipe, since the roots are read many times, by OpenSSL too, and a second read would wait for
 * ever. */
static bool check_system_roots(struct error *error) {
    const char *path = getenv("SSL_CERT_FILE");
    struct stat status;
    return !path || strcmp(path, "/dev/null") == 0 || stat(path, &status) < 0 || S_ISDIR(status.st_mode) ||
           file_require_regular(path, error) || fail_within(error, "SSL_CERT_FILE");
}

static bool check_key(const struct secret *secret, struct error *error) {
    if (secret->kind == SECRET_ENV && !secret_from_environment(secret, error))
        return false;
    return !secret->problem || fail(error, "%s", secret->problem);
}

/* A user who gives --preset can also give its key, so a missing one is an error at the start and not at the
 * first request. */
static bool check_preset_flags(const struct policy *policy, struct error *error) {
    vector_each (secret, &policy->secrets)
        if ((*secret)->is_from_flag && !check_key(*secret, error))
            return fail_within(error, "--preset %s needs its key", strchr((*secret)->name, ':') + 1);
    return true;
}

static bool read_listener_files(const struct listen_address *listen, struct listener_files *files,
                                struct error *error) {
    files->certificate.is_secret = files->key.is_secret = true;
    if (!listen->certificate)
        return true;
    if (!file_read(listen->certificate, LISTENER_FILE_LIMIT, &files->certificate, error) ||
        !file_read(listen->key, LISTENER_FILE_LIMIT, &files->key, error))
        return false;
    AUTO_CERTIFIED struct certified_key certified = {0};
    const char *problem =
        certified_key_read(buffer_slice(&files->certificate), buffer_slice(&files->key), &certified);
    return !problem || fail(error, "%s", problem);
}

bool keeper_config_complete(struct keeper_config *config, const struct policy_source *source, bool is_private,
                            struct error *error) {
    struct policy *policy = config->policy;
    AUTO_BUFFER struct buffer roots = {0};
    policy_add_default_paths(policy);
    if (!check_preset_flags(policy, error) || !check_system_roots(error) ||
        !read_extra_roots(policy, &roots, error))
        return false;
    if (policy->prices && !(config->prices = price_list_read(policy->prices, error)))
        return fail_within(error, "prices");
    config->listener_count = is_private ? 0 : policy->listen.count;
    config->listeners = memory_new(config->listener_count * sizeof *config->listeners);
    for (size_t i = 0; i < config->listener_count; i++)
        if (!read_listener_files(&policy->listen.items[i], &config->listeners[i], error))
            return fail_within(error, "the tls of %s",
                               endpoint_format(&policy->listen.items[i].endpoint).text);

    struct policy_source with_findings = *source;
    with_findings.findings = policy->findings;
    with_findings.has_findings = true;
    config->source = policy_source_pack(&with_findings, error);
    config->extra_roots = descriptor_holding(buffer_slice(&roots));
    return config->source >= 0 && (config->extra_roots >= 0 || fail(error, "cannot pass upstream.ca on: %m"));
}

void keeper_config_free(struct keeper_config *config) {
    for (size_t i = 0; i < config->listener_count; i++) {
        buffer_free(&config->listeners[i].certificate);
        buffer_free(&config->listeners[i].key);
    }
    free(config->listeners);
    price_list_free(config->prices);
    table_free(&config->accounts);
    arena_free(&config->arena);
    descriptor_close(&config->source);
    descriptor_close(&config->extra_roots);
}
