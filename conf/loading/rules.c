/* The policy's `allow` and `deny`, and rules from flags. */
#include "conf/judging/rule_url.h"
#include "conf/loading/draft.h"

static const char *const tls_modes[] = {"inspect", "passthrough", NULL};
static const char *const accesses[] = {"read", "write", NULL};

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
    bool is_read = read_choice(loader, node, tls_modes, &index);
    *(bool *)slot = index == 1;
    return is_read;
}

bool read_access(struct loader *loader, const struct node *node, void *slot) {
    size_t index = 0;
    bool is_read = read_choice(loader, node, accesses, &index);
    *(enum preset_access *)slot = index ? ACCESS_WRITE : ACCESS_READ;
    return is_read;
}

static bool read_draft_auth(struct loader *loader, const struct node *node, void *slot) {
    struct draft *draft = slot;
    draft->has_auth = true;
    return read_auth(loader, node, &draft->auth);
}

static bool read_concurrent(struct loader *loader, const struct node *node, void *slot) {
    return read_bounded(loader, node, 1000000, slot);
}

static const struct key allow_keys[] = {
    {"url", read_later, offsetof(struct draft, url)},
    {"preset", read_later, offsetof(struct draft, preset)},
    {"methods", read_methods, offsetof(struct draft, rule.methods), &texts_shape},
    {"secret", read_secret_name, offsetof(struct draft, secret)},
    {"auth", read_draft_auth, 0, &auth_shape},
    {"client_certificate", read_client_certificate, offsetof(struct draft, rule.certificate),
     &certificate_shape},
    {"placeholder", read_later, offsetof(struct draft, placeholder), &texts_shape},
    {"addresses", read_ranges, offsetof(struct draft, rule.addresses), &texts_shape},
    {"tls", read_tls, offsetof(struct draft, rule.is_passthrough), ONE_OF(tls_modes)},
    {"access", read_access, offsetof(struct draft, access), ONE_OF(accesses)},
    {"repos", read_later, offsetof(struct draft, repos), &texts_shape},
    {"accounts", read_accounts, offsetof(struct draft, aws.accounts), &texts_shape},
    {"buckets", read_buckets, offsetof(struct draft, aws.buckets), &texts_shape},
    {"operations", read_texts, offsetof(struct draft, aws.operations), &texts_shape},
    {"rate", read_rate, offsetof(struct draft, quota)},
    {"concurrent", read_concurrent, offsetof(struct draft, quota.concurrent)},
    {"git", read_git, 0, &git_shape},
    {"graphql", read_graphql, 0, &graphql_shape},
    {"mcp", read_mcp, 0, &mcp_shape},
    {0},
};
const struct shape allow_shape = {SHAPE_LIST,
                                  .item = &(const struct shape){SHAPE_TEXT_OR_MAPPING, allow_keys}};

static const struct key deny_keys[] = {
    {"url", read_later, offsetof(struct draft, url)},
    {"methods", read_methods, offsetof(struct draft, rule.methods), &texts_shape},
    {0},
};
const struct shape deny_shape = {SHAPE_LIST, .item = &(const struct shape){SHAPE_TEXT_OR_MAPPING, deny_keys}};

bool draft_read(struct loader *loader, const struct node *node, enum rule_effect effect,
                struct draft *draft) {
    const struct key *keys = effect == RULE_DENY ? deny_keys : allow_keys;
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

bool draft_add(struct loader *loader, const struct draft *draft, const char *url, enum rule_effect effect) {
    struct rule *rule = arena_new(loader->arena, sizeof *rule);

    *rule = draft->rule;
    rule->url = arena_format(loader->arena, "%s%s", strstr(url, "://") ? "" : "https://", url);
    if (draft->secret && draft->auth.type == AUTH_SIGV4 && !draft->auth.parts[PART_ACCESS_KEY])
        return fail_at(
            loader->error, &rule->place,
            "sigv4 needs `access_key`, the name of a secret; the rule's `secret` is the secret key");
    if (draft->secret && !rule->credential)
        rule->credential = credential_intern(loader, draft->secret, &draft->auth);
    vector_push(loader->arena, effect == RULE_ALLOW ? &loader->profile->allow : &loader->profile->deny, rule);
    struct rule_url parsed;
    const char *problem = rule_url_parse(&loader->scratch, rule, effect, &parsed);
    if (problem)
        return fail_at(loader->error, &rule->place, "%s", problem);
    if (!matcher_add(loader->profile->matcher, rule, &parsed, effect, loader->error)) {
        error_add_place(loader->error, &rule->place);
        return false;
    }
    if (rule->credential)
        matcher_add_credential(loader->policy->echoes, &parsed, rule->credential);
    const struct origin *origin = &parsed.url.origin;
    if (effect == RULE_ALLOW && host_is_local(&origin->host) &&
        (origin->scheme == SCHEME_TCP || draft->is_mirror) &&
        !port_is_listed(&loader->profile->host_ports, origin->port))
        vector_push(loader->arena, &loader->profile->host_ports, origin->port);
    return true;
}

/* Its key outlasts a reload, as the counts do. A preset's rules share one. */
static void settle_quota(struct loader *loader, struct draft *draft) {
    if (!draft->quota.count && !draft->quota.concurrent)
        return;
    struct quota *quota = arena_new(loader->arena, sizeof *quota);
    *quota = draft->quota;
    quota->key = arena_format(loader->arena, "%s %s",
                              node_as_json(&loader->scratch, draft->preset ? draft->preset : draft->url),
                              draft->repos ? node_as_json(&loader->scratch, draft->repos) : "");
    vector_each (method, &draft->rule.methods)
        quota->key = arena_format(loader->arena, "%s %s", quota->key, *method);
    draft->rule.quota = quota;
}

static bool settle_body(struct loader *loader, const struct node *node, struct draft *draft) {
    for (size_t i = 0; i < COUNT_OF(draft->bodies); i++) {
        if (draft->bodies[i] && draft->rule.body)
            return reject(loader, node, "a rule with a `url` has only one of git, graphql and mcp");
        draft->rule.body = draft->bodies[i] ? draft->bodies[i] : draft->rule.body;
    }
    return true;
}

static bool read_allow_rule(struct loader *loader, const struct node *node, void *unused) {
    struct draft draft = {0};
    if (!draft_read(loader, node, RULE_ALLOW, &draft))
        return false;
    if (!draft.preset && !draft.secret && (draft.has_auth || draft.placeholder))
        return reject(loader, node, "`auth` and `placeholder` need a `secret` on the same rule");
    if (!draft.preset && (draft.access || draft.repos))
        return reject(loader, node,
                      "`access` and `repos` narrow a `preset`; for a `url`, use `methods` and its path");
    if (!draft.preset && draft_has_aws_limits(&draft))
        return reject(loader, node, "`accounts`, `buckets` and `operations` go only with `preset: aws`");
    if (!draft.preset && draft.bodies[BODY_GRAPHQL] && draft.bodies[BODY_GRAPHQL]->fields.count)
        return reject(loader, node, "`fields` lifts what a `preset` withholds, and a `url` withholds none");
    if (draft.placeholder && !read_each(loader, draft.placeholder, read_placeholder, NULL))
        return false;
    settle_quota(loader, &draft);
    return draft.preset
               ? preset_add(loader, &draft)
               : settle_body(loader, node, &draft) && draft_add(loader, &draft, draft.url->text, RULE_ALLOW);
}

static bool read_deny_rule(struct loader *loader, const struct node *node, void *unused) {
    struct draft draft = {0};
    return draft_read(loader, node, RULE_DENY, &draft) &&
           draft_add(loader, &draft, draft.url->text, RULE_DENY);
}

bool read_allow_rules(struct loader *loader, const struct node *node, void *unused) {
    return read_each(loader, node, read_allow_rule, NULL);
}

bool read_deny_rules(struct loader *loader, const struct node *node, void *unused) {
    return read_each(loader, node, read_deny_rule, NULL);
}

static bool read_flag(struct loader *loader, const char *flag, const char *value, bool is_preset) {
    struct place place = {arena_format(loader->arena, "%s %s", flag, value)};
    struct node node = {.kind = NODE_TEXT, .place = place, .text = value};
    struct draft draft = {.rule = {.place = place, .yields = true}, .is_from_flag = true, .preset = &node};
    return is_preset ? preset_add(loader, &draft) : draft_add(loader, &draft, value, RULE_ALLOW);
}

/* Presets come first: of two equal rules the earlier decides, and a preset's has the credential. */
bool read_flag_rules(struct loader *loader) {
    vector_each (name, &loader->source->preset_flags)
        if (!read_flag(loader, "--preset", *name, true))
            return false;
    vector_each (url, &loader->source->allow_flags)
        if (!read_flag(loader, "--allow", *url, false))
            return false;
    return true;
}

bool read_granted_rule(struct loader *loader, const char *url) {
    return read_flag(loader, "credproxy allow", url, false);
}
