#include "conf/presets/keys.h"

#include "conf/loading/auth.h"
#include "conf/loading/findings.h"
#include "conf/loading/secret_names.h"
#include "conf/presets/placeholders.h"

#include <stdlib.h>

static bool find_key_in_use(struct loader *loader, const void *preset, string_vector *found) {
    vector_each (key, &((const struct preset *)preset)->keys)
        vector_each (variable, &key->variables)
            if (slice_of(getenv(*variable)).length)
                vector_push(loader->arena, found, key->variables.items[0]);
    return true;
}

/* The name has a colon, so it cannot clash with a secret of the policy's. */
static struct secret *secret_from_variables(struct loader *loader, const char *label,
                                            const struct preset_key *key) {
    AUTO_FREE char *name = memory_format("preset:%s", label);
    struct secret *secret = table_get(&loader->policy->secrets_by_name, NULL, slice_of(name));
    if (!secret) {
        secret = secret_add(loader, name);
        secret->kind = SECRET_ENV;
        secret->variables = key->variables;
    }
    return secret;
}

/* When the policy gives a `secret`, its `placeholder` tells which of the preset's kinds of key that secret
 * is. */
static const struct preset_key *key_with_placeholder(struct loader *loader, const struct preset *preset) {
    vector_each (key, &preset->keys)
        if (placeholder_is_set(loader, slice_of(key->variables.items[0])))
            return key;
    return preset->keys.items;
}

static bool find_if_set(struct loader *loader, const void *key, string_vector *found) {
    const char *variable = ((const struct preset_key *)key)->variables.items[0];
    if (slice_of(getenv(variable)).length)
        vector_push(loader->arena, found, variable);
    return true;
}

/* Adds the other parts of a credential that has several. A part with no placeholder is optional. */
static bool add_other_parts(struct loader *loader, const struct preset *preset, const struct preset_key *key,
                            struct written_rule *policy_rule) {
    for (size_t i = 0; i < PART_COUNT; i++) {
        const struct preset_key *part = key->parts[i];
        string_vector set = {0};
        if (!part)
            continue;
        const char *variable = part->variables.items[0];
        if (part->placeholder)
            placeholder_add(loader, slice_of(variable), part->placeholder);
        if (!findings_get(loader, variable, find_if_set, part, &set))
            return false;
        if (policy_rule->rule.has_key_from_variable && (part->placeholder || set.count)) {
            policy_rule->auth.parts[i] = secret_from_variables(
                loader, arena_format(&loader->scratch, "%s/%s", preset->name, variable), part);
            policy_rule->auth.parts[i]->is_from_flag |= policy_rule->is_from_flag;
        }
    }
    return true;
}

bool preset_choose_key(struct loader *loader, const struct preset *preset, struct written_rule *policy_rule) {
    string_vector in_use = {0};
    if (!policy_rule->secret && !findings_get(loader, preset->name, find_key_in_use, preset, &in_use))
        return false;
    if (!policy_rule->secret && !in_use.count && preset->is_public && loader->layer.use != USE_REVIEW) {
        policy_rule->access = ACCESS_READ;
        return true;
    }
    const struct preset_key *chosen = key_with_placeholder(loader, preset);
    vector_each (key, &preset->keys)
        if (in_use.count && strcmp(in_use.items[0], key->variables.items[0]) == 0)
            chosen = key;
    if (!policy_rule->secret) {
        policy_rule->secret = secret_from_variables(loader, preset->name, chosen);
        policy_rule->secret->is_from_flag |= policy_rule->is_from_flag;
        policy_rule->rule.has_key_from_variable = true;
    }
    if (!add_other_parts(loader, preset, chosen, policy_rule))
        return false;
    vector_each (variable, &chosen->variables)
        placeholder_add(loader, slice_of(*variable), chosen->placeholder);
    policy_rule->has_auth =
        chosen->auth != NULL; /* from the policy's own `auth`, only the key's parts are used */
    return !chosen->auth || read_auth(loader, chosen->auth, &policy_rule->auth);
}
