#include "conf/rules.h"

#include "conf/loading/budget.h"
#include "conf/loading/project.h"
#include "conf/loading/written_rule.h"
#include "conf/presets/expand.h"
#include "conf/presets/placeholders.h"

/* The quota's key is made from the rule's text, so that its counts outlast a reload. All of a preset's rules
 * share one quota. */
static void attach_quota(struct loader *loader, struct written_rule *written) {
    if (!written->quota.count && !written->quota.concurrent && !spend_is_any(written->quota.budget.most))
        return;
    struct quota *quota = arena_new(loader->arena, sizeof *quota);
    *quota = written->quota;
    quota->key =
        arena_format(loader->arena, "%s %s",
                     node_as_json(&loader->scratch, written->preset ? written->preset : written->url),
                     written->repos ? node_as_json(&loader->scratch, written->repos) : "");
    vector_each (method, &written->rule.methods)
        quota->key = arena_format(loader->arena, "%s %s", quota->key, *method);
    written->rule.quota = quota;
}

static bool attach_body_rules(struct loader *loader, const struct node *node, struct written_rule *written) {
    for (size_t i = 0; i < COUNT_OF(written->bodies); i++) {
        if (written->bodies[i] && written->rule.body)
            return reject(loader, node, "a rule with a `url` has only one of git, graphql and mcp");
        written->rule.body = written->bodies[i] ? written->bodies[i] : written->rule.body;
    }
    return true;
}

/* Whether a flag or an agent would allow more than this rule does, if it were gone. */
static bool has_limits(const struct written_rule *written) {
    bool narrows_preset =
        written->preset && (written->access == ACCESS_READ || written->repos || written->rule.methods.count ||
                            written_rule_has_aws_limits(written) ||
                            strcasestr(written->preset->text ? written->preset->text : "", ":read"));
    return narrows_preset || written->rule.asks || written->rule.quota || written->bodies[BODY_GIT] ||
           written->bodies[BODY_GRAPHQL] || written->bodies[BODY_MCP];
}

static bool read_allow_rule(struct loader *loader, const struct node *node, void *unused) {
    struct written_rule written = {0};
    if (!written_rule_read(loader, node, RULE_ALLOW, &written))
        return false;
    if (!written.preset && !written.secret && (written.has_auth || written.placeholder))
        return reject(loader, node, "`auth` and `placeholder` need a `secret` on the same rule");
    if (!written.preset && (written.access || written.repos))
        return reject(loader, node,
                      "`access` and `repos` narrow a `preset`; for a `url`, use `methods` and its path");
    if (!written.preset && written_rule_has_aws_limits(&written))
        return reject(loader, node, "`accounts`, `buckets` and `operations` go only with `preset: aws`");
    if (!written.preset && written.bodies[BODY_GRAPHQL] && written.bodies[BODY_GRAPHQL]->fields.count)
        return reject(loader, node, "`fields` lifts what a `preset` withholds, and a `url` withholds none");
    if (loader->layer.kind == LAYER_PROJECT && !project_check_meter(loader, node, &written))
        return false;
    attach_quota(loader, &written);
    if (loader->layer.use == USE_RESTRICTIONS && !has_limits(&written))
        return true;
    if (written.placeholder && !read_each(loader, written.placeholder, read_placeholder, NULL))
        return false;
    size_t first = loader->profile->allow.count;
    bool is_added = written.preset ? preset_add(loader, &written)
                                   : attach_body_rules(loader, node, &written) &&
                                         written_rule_add(loader, &written, written.url->text, RULE_ALLOW);
    return is_added && budget_check_rules(loader, node, first);
}

static bool read_deny_rule(struct loader *loader, const struct node *node, void *unused) {
    struct written_rule written = {0};
    return written_rule_read(loader, node, RULE_DENY, &written) &&
           written_rule_add(loader, &written, written.url->text, RULE_DENY);
}

static bool read_quiet_rule(struct loader *loader, const struct node *node, void *unused) {
    struct written_rule written = {0};
    return written_rule_read(loader, node, RULE_DENY, &written) &&
           written_rule_add(loader, &written, written.url->text, RULE_QUIET);
}

bool read_allow_rules(struct loader *loader, const struct node *node, void *unused) {
    return read_each(loader, node, read_allow_rule, NULL);
}

bool read_deny_rules(struct loader *loader, const struct node *node, void *unused) {
    return read_each(loader, node, read_deny_rule, NULL);
}

bool read_quiet_rules(struct loader *loader, const struct node *node, void *unused) {
    return read_each(loader, node, read_quiet_rule, NULL);
}

static bool read_flag(struct loader *loader, const char *flag, const char *value, bool is_preset) {
    struct place place = {.file = arena_format(loader->arena, "%s %s", flag, value)};
    struct node node = {.kind = NODE_TEXT, .place = place, .text = value};
    struct written_rule written = {
        .rule = {.place = place, .defers_to_earlier = true}, .is_from_flag = true, .preset = &node};
    loader->layer.kind = LAYER_FLAGS;
    bool is_added =
        is_preset ? preset_add(loader, &written) : written_rule_add(loader, &written, value, RULE_ALLOW);
    loader->layer.kind = LAYER_USER;
    return is_added;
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
