#include "conf/presets/keys.h"

#include "conf/loading/auth.h"
#include "conf/loading/findings.h"
#include "conf/loading/secret_names.h"
#include "conf/presets/key_search.h"
#include "conf/presets/placeholders.h"

#include <stdlib.h>

/* A `struct found_key` as findings. The variables of the optional parts that are there follow these. */
enum finding {
    FOUND_PLACE,
    FOUND_KIND,
    FOUND_PATH,
    FOUND_FIELD,
    FOUND_ACCOUNT,
    FOUND_PROBLEM,
    FOUND_PARTS,
};

/* Whose key it is decides whose account gets the user's data, so a key from .env is never taken unsaid. */
static void tell(const struct preset *preset, const struct found_key *key) {
    if (key->place == KEY_IN_ENV_FILE && !key->problem)
        log_line("the preset %s takes its key from %s in %s", preset->name, key->field, key->where);
    else if (key->problem && preset->is_public)
        log_line("the preset %s goes without a key: %s", preset->name, key->problem);
}

static bool is_launched_profile(const struct loader *loader) {
    return slice_equals(slice_of(loader->profile->name), slice_of(loader->source->profile));
}

/* The rule itself may be a policy's, since a flag then adds none. */
static bool is_named_by_flag(const struct loader *loader, const struct preset *preset) {
    vector_each (flag, &loader->source->preset_flags)
        if (slice_equals_any_case(slice_take_until(&(struct slice){*flag, strlen(*flag)}, ':'),
                                  slice_of(preset->name)))
            return is_launched_profile(loader);
    return false;
}

/* A project may not both name a preset and give its key. */
static bool is_named_by_user(const struct loader *loader, const struct preset *preset) {
    return is_named_by_flag(loader, preset) ||
           (is_launched_profile(loader) && loader->layer.kind != LAYER_PROJECT);
}

static bool find_key(struct loader *loader, const void *context, string_vector *found) {
    const struct preset *preset = context;
    struct arena *arena = loader->arena;
    const env_file_vector *env_files =
        is_named_by_user(loader, preset) ? &loader->source->env_files : &(env_file_vector){0};
    struct found_key key = key_search(arena, preset, env_files, is_named_by_flag(loader, preset));
    const char *texts[FOUND_PARTS] = {arena_format(arena, "%d", key.place),
                                      arena_format(arena, "%zu", key.kind),
                                      key.path,
                                      key.field,
                                      key.account,
                                      key.problem};
    for (size_t i = 0; i < FOUND_PARTS; i++)
        vector_push(arena, found, texts[i] ? texts[i] : "");
    for (size_t i = 0; i < PART_COUNT; i++) {
        const struct preset_key *part = preset->keys.items[key.kind].parts[i];
        if (part && key_has_part(&key, part->variables.items[0]))
            vector_push(arena, found, part->variables.items[0]);
    }
    if (is_launched_profile(loader) && loader->layer.use != USE_REVIEW)
        tell(preset, &key);
    return true;
}

static const char *finding_text(struct loader *loader, const string_vector *findings, enum finding which) {
    return findings->items[which][0] ? arena_format(loader->arena, "%s", findings->items[which]) : NULL;
}

static struct found_key read_findings(struct loader *loader, const struct preset *preset,
                                      const string_vector *findings) {
    uint64_t place = 0;
    uint64_t kind = 0;
    if (findings->count < FOUND_PARTS ||
        !slice_to_number(slice_of(findings->items[FOUND_PLACE]), KEY_IN_ENV_FILE, &place) ||
        !slice_to_number(slice_of(findings->items[FOUND_KIND]), preset->keys.count - 1, &kind))
        return (struct found_key){0};
    return (struct found_key){.place = (enum key_place)place,
                              .kind = kind,
                              .path = finding_text(loader, findings, FOUND_PATH),
                              .field = finding_text(loader, findings, FOUND_FIELD),
                              .account = finding_text(loader, findings, FOUND_ACCOUNT),
                              .problem = finding_text(loader, findings, FOUND_PROBLEM)};
}

static const char *list_ways(struct loader *loader, const struct preset *preset) {
    string_vector ways = key_ways(&loader->scratch, preset);
    AUTO_BUFFER struct buffer text = {0};
    vector_each (way, &ways)
        buffer_append_format(&text, "%s%s", buffer_length(&text) ? "; or " : "To give it a key, ", *way);
    return arena_format(loader->arena, "%s", buffer_string(&text));
}

/* The name has a colon, so it cannot clash with a secret of the policy's. All profiles share the secret, and
 * only the launched one's search can differ, so that one decides. */
static struct secret *secret_at(struct loader *loader, const char *label, const struct preset_key *key,
                                const struct found_key *found) {
    AUTO_FREE char *name = memory_format("preset:%s", label);
    struct secret *secret = table_get(&loader->policy->secrets_by_name, NULL, slice_of(name));
    if (secret && !is_launched_profile(loader))
        return secret;
    secret = secret ? secret : secret_add(loader, name);
    secret->problem = found->problem;
    secret->kind = found->path ? SECRET_FILE : found->place == KEY_FROM_COMMAND ? SECRET_COMMAND : SECRET_ENV;
    secret->variables = key->variables;
    secret->file = found->path;
    secret->field = found->field;
    secret->held_as = found->place == KEY_IN_ENV_FILE ? found->path : NULL;
    secret->renewal = found->place == KEY_IN_TOOLS_FILE ? key->file.renewal : NULL;
    secret->command = secret->kind == SECRET_COMMAND ? key->command : (string_vector){0};
    if (secret->kind == SECRET_COMMAND) {
        secret->folder = "/";
        secret->held_as = key_command_source(loader->arena, &key->command);
    }
    return secret;
}

/* When the policy gives a `secret`, its `placeholder` tells which of the preset's kinds of key that secret
 * is. */
static const struct preset_key *key_with_placeholder(struct loader *loader, const struct preset *preset) {
    vector_each (key, &preset->keys)
        if (key->variables.count && placeholder_is_set(loader, slice_of(key->variables.items[0])))
            return key;
    return preset->keys.items;
}

static bool has_part(const string_vector *findings, const char *variable) {
    for (size_t i = FOUND_PARTS; i < findings->count; i++)
        if (strcmp(findings->items[i], variable) == 0)
            return true;
    return false;
}

/* Adds the other parts of a credential that has several, from the place of the first. A part with no
 * placeholder is optional. */
static void add_other_parts(struct loader *loader, const struct preset *preset, const struct preset_key *key,
                            const string_vector *findings, struct written_rule *policy_rule) {
    for (size_t i = 0; i < PART_COUNT; i++) {
        const struct preset_key *part = key->parts[i];
        if (!part)
            continue;
        const char *variable = part->variables.items[0];
        if (part->placeholder)
            placeholder_add(loader, slice_of(variable), part->placeholder);
        if (!policy_rule->rule.has_found_key || !(part->placeholder || has_part(findings, variable)))
            continue;
        struct found_key found = read_findings(loader, preset, findings);
        found.field = found.path ? variable : NULL;
        policy_rule->auth.parts[i] =
            secret_at(loader, arena_format(&loader->scratch, "%s/%s", preset->name, variable), part, &found);
    }
}

static const char *fill_in(struct arena *arena, const char *text, const char *marker, const char *value) {
    while (value && strstr(text, marker)) /* no value has a brace */
        text = preset_substitute(arena, text, marker, value);
    return text;
}

static const char *make_up_jwt(struct arena *arena, const char *claims) {
    AUTO_BUFFER struct buffer token = {0};
    buffer_append_base64url(&token, SLICE("{\"alg\":\"none\"}"));
    buffer_append_byte(&token, '.');
    buffer_append_base64url(&token, slice_of(claims));
    return arena_format(arena, "%s.credproxyPlaceholder", buffer_string(&token));
}

/* A policy may name a preset twice, and texts for one path would be joined. */
static void add_files(struct loader *loader, const struct preset_key *key, const char *account) {
    struct arena *arena = loader->arena;
    const char *placeholder = key->claims
                                  ? make_up_jwt(arena, fill_in(arena, key->claims, "{account}", account))
                                  : key->placeholder;
    vector_each (file, &key->files) {
        const char *text =
            fill_in(arena, fill_in(arena, file->text, "{key}", placeholder), "{account}", account);
        if (table_add(&loader->seen, &loader->profile->files, slice_of(file->path), loader))
            vector_push(arena, &loader->profile->files, ((struct generated_file){file->path, text}));
    }
}

bool preset_choose_key(struct loader *loader, const struct preset *preset, struct written_rule *policy_rule,
                       const struct node **rules) {
    string_vector findings = {0};
    if (policy_rule->secret && policy_rule->secret->kind == SECRET_COMMAND && !policy_rule->secret->held_as)
        policy_rule->secret->is_fetched_first |= is_named_by_flag(loader, preset);
    if (!policy_rule->secret && !findings_get(loader, preset->name, find_key, preset, &findings))
        return false;
    struct found_key found = read_findings(loader, preset, &findings);
    if (!policy_rule->secret && !found.place && preset->is_public && loader->layer.use != USE_REVIEW) {
        policy_rule->access = ACCESS_READ;
        return true;
    }
    const struct preset_key *chosen =
        found.place ? &preset->keys.items[found.kind] : key_with_placeholder(loader, preset);
    if (!policy_rule->secret) {
        policy_rule->secret = secret_at(loader, preset->name, chosen, &found);
        policy_rule->secret->ways = list_ways(loader, preset);
        policy_rule->secret->is_from_flag |= is_named_by_flag(loader, preset);
        policy_rule->rule.has_found_key = true;
    }
    add_other_parts(loader, preset, chosen, &findings, policy_rule);
    vector_each (variable, &chosen->variables)
        placeholder_add(loader, slice_of(*variable), chosen->placeholder);
    add_files(loader, chosen, found.account);
    *rules = chosen->allow ? chosen->allow : *rules;
    policy_rule->has_auth =
        chosen->auth != NULL; /* from the policy's own `auth`, only the key's parts are used */
    return !chosen->auth || read_auth(loader, chosen->auth, &policy_rule->auth);
}
