#include "conf/model/policy.h"

const struct profile *policy_profile(const struct policy *policy, struct slice name) {
    return slice_has(name, GRANTED_PROFILE_PREFIX[0]) ? NULL
                                                      : table_get(&policy->profiles_by_name, NULL, name);
}

const struct profile *policy_profile_with_grants(const struct policy *policy, struct slice name,
                                                 struct slice sandbox) {
    AUTO_FREE char *key = memory_format(GRANTED_PROFILE_PREFIX "%.*s", SLICE_ARGS(sandbox));
    const struct profile *granted = table_get(&policy->profiles_by_name, NULL, slice_of(key));
    return granted ? granted : policy_profile(policy, name);
}

const struct profile *policy_profile_for_namespace(const struct policy *policy, struct slice namespace) {
    const struct profile *profile = table_get(&policy->profiles_by_namespace, NULL, namespace);
    for (size_t length = namespace.length + 1; !profile && length--;) {
        AUTO_FREE char *pattern = memory_format("%.*s*", SLICE_ARGS(slice_first(namespace, length)));
        profile = table_get(&policy->profiles_by_namespace, NULL, slice_of(pattern));
    }
    return profile;
}

const struct secret *policy_secret(const struct policy *policy, struct slice name) {
    return table_get(&policy->secrets_by_name, NULL, name);
}

const struct network *network_find(const network_vector *networks, struct slice name) {
    vector_each (network, networks)
        if (slice_equals(name, slice_of(network->name)))
            return network;
    return NULL;
}

static bool matches_host(const char *pattern, const struct host *host) {
    size_t length = strlen(pattern);
    size_t skipped = pattern[0] == '.' && host->length > length ? host->length - length : 0;
    return strcmp(host->name + skipped, pattern) == 0;
}

const struct parent_settings *policy_parent_for(const struct policy *policy, const struct origin *origin) {
    const struct parent_settings *parent = policy->upstream.parent;
    if (!parent)
        return NULL;
    vector_each (pattern, &parent->except_names)
        if (matches_host(*pattern, &origin->host))
            return NULL;
    return parent;
}

const char *policy_audit_path(const struct policy *policy) {
    return slice_equals(slice_of(policy->audit), SLICE(AUDIT_TO_OUTPUT)) ? NULL : policy->audit;
}

bool policy_require_path(const char *path, const char *key, struct error *error) {
    return path || fail(error, "HOME is not set, so there is no default for `%s`; set either", key);
}

bool policy_require_profile(const struct policy *policy, struct slice name, struct error *error) {
    return policy_profile(policy, name) || fail(error, "the policy has no profile '%.*s'", SLICE_ARGS(name));
}
