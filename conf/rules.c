/* The policy's `allow` and `deny`, the presets that stand for several rules, and rules from flags. */
#include "conf/loader.h"
#include "conf/matcher.h"
#include "conf/presets.h"
#include "conf/rule_url.h"

#define GENERIC_PLACEHOLDER "credproxy-placeholder-000000000000000000"

/* A rule as written. */
struct draft {
    struct rule rule;
    const struct node *url;
    const struct node *preset;
    const struct node *placeholder;
    struct secret *secret;
    struct auth auth;
    bool has_auth;
};

struct preset {
    const struct preset_file *file;
    string_vector variables;
    const char *placeholder;
    const struct node *allow; /* rules with `auth` get the secret */
};

static bool read_method(struct loader *loader, const struct node *node, void *slot) {
    if (!expect_text(loader, node))
        return false;
    char *method = arena_copy(loader->arena, node->text, strlen(node->text));
    ascii_make_upper(method, strlen(method));
    if (!method_is_valid(slice_of(method)))
        return reject(loader, node, "'%s' is not a method; write several as [GET, POST]", node->text);
    vector_push(loader->arena, (string_vector *)slot, method);
    return true;
}

static bool read_methods(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_method, slot) &&
           (((string_vector *)slot)->count ||
            reject(loader, node, "methods is empty; name some, or leave it out to mean all"));
}

static bool read_range(struct loader *loader, const struct node *node, void *slot) {
    if (!expect_text(loader, node))
        return false;
    struct range range;
    const char *problem = range_parse(slice_of(node->text), &range);
    if (problem)
        return reject(loader, node, "cannot use '%s': %s", node->text, problem);
    vector_push(loader->arena, (range_vector *)slot, range);
    return true;
}

static bool read_ranges(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_range, slot);
}

static bool read_tls(struct loader *loader, const struct node *node, void *slot) {
    size_t index = 0;
    bool is_read = read_choice(loader, node, (const char *[]){"inspect", "passthrough", NULL}, &index);
    *(bool *)slot = index == 1;
    return is_read;
}

static bool read_draft_auth(struct loader *loader, const struct node *node, void *slot) {
    struct draft *draft = slot;
    draft->has_auth = true;
    return read_auth(loader, node, &draft->auth);
}

static const struct key allow_keys[] = {
    {"url", read_later, offsetof(struct draft, url)},
    {"preset", read_later, offsetof(struct draft, preset)},
    {"methods", read_methods, offsetof(struct draft, rule.methods)},
    {"secret", read_secret_name, offsetof(struct draft, secret)},
    {"auth", read_draft_auth, 0},
    {"placeholder", read_later, offsetof(struct draft, placeholder)},
    {"addresses", read_ranges, offsetof(struct draft, rule.addresses)},
    {"tls", read_tls, offsetof(struct draft, rule.is_passthrough)},
    {0},
};

static const struct key deny_keys[] = {
    {"url", read_later, offsetof(struct draft, url)},
    {"methods", read_methods, offsetof(struct draft, rule.methods)},
    {0},
};

static bool read_draft(struct loader *loader, const struct node *node, const struct key *keys,
                       struct draft *draft) {
    draft->rule.place = node->place;
    if (node->kind == NODE_TEXT)
        draft->url = node;
    else if (!read_mapping(loader, node, keys == deny_keys ? "a deny rule" : "a rule", keys, draft))
        return false;
    if (draft->url && draft->preset)
        return reject(loader, node, "a rule has either `url` or `preset`, not both");
    return draft->preset ||
           (draft->url ? expect_text(loader, draft->url) : reject(loader, node, "the rule needs a `url`"));
}

static bool add_rule(struct loader *loader, const struct draft *draft, enum rule_effect effect) {
    struct rule *rule = arena_new(loader->arena, sizeof *rule);
    const char *url = draft->url->text;
    *rule = draft->rule;
    rule->url = arena_format(loader->arena, "%s%s", strstr(url, "://") ? "" : "https://", url);
    rule->credential = draft->secret ? credential_intern(loader, draft->secret, &draft->auth) : NULL;
    vector_push(loader->arena, effect == RULE_ALLOW ? &loader->policy->allow : &loader->policy->deny, rule);
    struct rule_url parsed;
    const char *problem = rule_url_parse(&loader->scratch, rule, effect, &parsed);
    if (problem)
        return fail_at(loader->error, &rule->place, "%s", problem);
    if (!matcher_add(loader->policy->matcher, rule, &parsed, effect, loader->error)) {
        error_add_place(loader->error, &rule->place);
        return false;
    }
    const struct origin *origin = &parsed.url.origin;
    if (effect == RULE_ALLOW && host_is_local(&origin->host) && origin->scheme == SCHEME_TCP)
        vector_push(loader->arena, &loader->policy->host_ports, origin->port);
    return true;
}

static bool load_preset(struct loader *loader, const struct preset_file *file, const struct preset **result) {
    static const struct key keys[] = {
        {"variables", read_variables, offsetof(struct preset, variables)},
        {"placeholder", read_text, offsetof(struct preset, placeholder)},
        {"allow", read_later, offsetof(struct preset, allow)},
        {0},
    };
    *result = table_get(&loader->seen, file, SLICE("loaded"));
    if (*result)
        return true;
    struct preset *preset = arena_new(&loader->scratch, sizeof *preset);
    preset->file = file;
    *result = preset;
    table_put(&loader->seen, file, SLICE("loaded"), preset);
    const struct node *root =
        document_parse(&loader->scratch, file->name, slice_of(file->text), loader->error);
    return root && read_mapping(loader, root, "a preset", keys, preset);
}

static bool find_preset(struct loader *loader, const struct node *name, const struct preset **preset) {
    const char **names = arena_new(&loader->scratch, (preset_file_count + 1) * sizeof *names);
    for (size_t i = 0; i < preset_file_count; i++)
        names[i] = preset_files[i].name;
    size_t index = 0;
    return read_choice(loader, name, names, &index) && load_preset(loader, &preset_files[index], preset);
}

/* The first value given for a variable stays. */
static void add_placeholder(struct loader *loader, struct slice name, const char *value) {
    string_vector *placeholders = &loader->policy->placeholders;
    if (table_get(&loader->seen, placeholders, name))
        return;
    table_put(&loader->seen, placeholders, name, placeholders);
    vector_push(loader->arena, placeholders, arena_format(loader->arena, "%.*s=%s", SLICE_ARGS(name), value));
}

/* SDKs check the shape of a key, so a variable that a preset knows gets that preset's dummy. */
static bool choose_placeholder(struct loader *loader, struct slice name, const char **value) {
    *value = GENERIC_PLACEHOLDER;
    for (size_t i = 0; i < preset_file_count; i++) {
        const struct preset *preset = NULL;
        if (!load_preset(loader, &preset_files[i], &preset))
            return false;
        vector_each (variable, &preset->variables)
            if (slice_equals(name, slice_of(*variable)))
                *value = preset->placeholder;
    }
    return true;
}

static bool read_placeholder(struct loader *loader, const struct node *node, void *unused) {
    if (!expect_text(loader, node))
        return false;
    struct slice rest = slice_of(node->text);
    struct slice name = slice_take_until(&rest, '=');
    const char *value = rest.data;
    if (!variable_name_is_valid(name))
        return reject(loader, node, "a placeholder is a variable's name, or NAME=VALUE");
    if (!rest.length && !choose_placeholder(loader, name, &value))
        return false;
    add_placeholder(loader, name, value);
    return true;
}

/* The name has a colon, so it is none of the operator's. */
static struct secret *usual_secret(struct loader *loader, const struct preset *preset, bool is_from_flag) {
    AUTO_FREE char *name = memory_format("preset:%s", preset->file->name);
    struct secret *secret = table_get(&loader->secrets_by_name, NULL, slice_of(name));
    if (secret)
        return secret;
    secret = secret_add(loader, name);
    secret->kind = SECRET_ENV;
    secret->variables = preset->variables;
    secret->is_from_flag = is_from_flag;
    return secret;
}

/* Leaves the methods that both allow. False if there are none. */
static bool narrow_methods(struct loader *loader, struct rule *rule, const struct rule *limit) {
    if (!limit->methods.count)
        return true;
    string_vector both = {0};
    vector_each (method, &limit->methods)
        if (rule_has_method(rule, slice_of(*method)))
            vector_push(loader->arena, &both, *method);
    rule->methods = both;
    return both.count > 0;
}

static bool read_preset_rule(struct loader *loader, const struct node *node, void *slot) {
    const struct draft *user = slot;
    struct draft draft = {0};
    if (!read_draft(loader, node, allow_keys, &draft))
        return false;
    draft.rule.place = user->rule.place;
    draft.rule.is_from_flag = user->rule.is_from_flag;
    draft.rule.addresses = user->rule.addresses;
    draft.secret = draft.has_auth ? user->secret : NULL;
    return !narrow_methods(loader, &draft.rule, &user->rule) || add_rule(loader, &draft, RULE_ALLOW);
}

static bool add_preset(struct loader *loader, struct draft *draft) {
    const struct preset *preset = NULL;
    if (!find_preset(loader, draft->preset, &preset))
        return false;
    if (draft->has_auth)
        return reject(loader, draft->preset, "a preset knows its own slots; remove `auth`");
    if (!table_get(&loader->seen, preset->file, SLICE("used")))
        table_put(&loader->seen, preset->file, SLICE("used"), loader);
    else if (draft->rule.is_from_flag)
        return true; /* the file has it already, perhaps with a secret of its own or fewer methods */
    if (!draft->secret)
        draft->secret = usual_secret(loader, preset, draft->rule.is_from_flag);
    vector_each (variable, &preset->variables)
        add_placeholder(loader, slice_of(*variable), preset->placeholder);
    return read_each(loader, preset->allow, read_preset_rule, draft);
}

static bool read_allow_rule(struct loader *loader, const struct node *node, void *unused) {
    struct draft draft = {0};
    if (!read_draft(loader, node, allow_keys, &draft))
        return false;
    if (!draft.preset && !draft.secret && (draft.has_auth || draft.placeholder))
        return reject(loader, node, "`auth` and `placeholder` need a `secret` on the same rule");
    if (draft.placeholder && !read_each(loader, draft.placeholder, read_placeholder, NULL))
        return false;
    return draft.preset ? add_preset(loader, &draft) : add_rule(loader, &draft, RULE_ALLOW);
}

static bool read_deny_rule(struct loader *loader, const struct node *node, void *unused) {
    struct draft draft = {0};
    return read_draft(loader, node, deny_keys, &draft) && add_rule(loader, &draft, RULE_DENY);
}

bool read_allow_rules(struct loader *loader, const struct node *node, void *unused) {
    return read_each(loader, node, read_allow_rule, NULL);
}

bool read_deny_rules(struct loader *loader, const struct node *node, void *unused) {
    return read_each(loader, node, read_deny_rule, NULL);
}

static bool read_flag(struct loader *loader, const char *value, bool is_preset) {
    struct place place = {arena_format(loader->arena, "%s %s", is_preset ? "--preset" : "--allow", value)};
    struct node node = {.kind = NODE_TEXT, .place = place, .text = value};
    struct draft draft = {.rule = {.place = place, .is_from_flag = true}, .url = &node, .preset = &node};
    return is_preset ? add_preset(loader, &draft) : add_rule(loader, &draft, RULE_ALLOW);
}

/* Presets come first: of two equal rules the earlier decides, and a preset's has the credential. */
bool read_flag_rules(struct loader *loader) {
    vector_each (name, &loader->source->preset_flags)
        if (!read_flag(loader, *name, true))
            return false;
    vector_each (url, &loader->source->allow_flags)
        if (!read_flag(loader, *url, false))
            return false;
    return true;
}
