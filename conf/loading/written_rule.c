#include "conf/loading/written_rule.h"

#include "conf/judging/matcher_index.h"
#include "conf/judging/rule_url.h"
#include "conf/loading/auth.h"
#include "conf/loading/aws_limits.h"
#include "conf/loading/body_rules.h"
#include "conf/loading/budget.h"
#include "conf/loading/secret_names.h"
#include "conf/loading/values.h"
#include "conf/loading/yielding.h"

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

static bool read_tls(struct loader *loader, const struct node *node, void *slot) {
    return read_either(loader, node, tls_modes, slot);
}

static bool read_asking(struct loader *loader, const struct node *node, void *slot) {
    bool asks = false;
    bool is_read = read_boolean(loader, node, &asks);
    *(enum asking *)slot = asks ? ASK_EACH : ASK_NEVER;
    return is_read;
}

bool read_access(struct loader *loader, const struct node *node, void *slot) {
    size_t index = 0;
    bool is_read = read_choice(loader, node, accesses, &index);
    *(enum preset_access *)slot = index ? ACCESS_WRITE : ACCESS_READ;
    return is_read;
}

static bool read_rule_auth(struct loader *loader, const struct node *node, void *slot) {
    struct written_rule *written = slot;
    written->has_auth = true;
    return read_auth(loader, node, &written->auth);
}

static bool read_concurrent(struct loader *loader, const struct node *node, void *slot) {
    return read_bounded(loader, node, 1000000, slot);
}

static const struct key allow_keys[] = {
    {"url", keep_node, offsetof(struct written_rule, url)},
    {"preset", keep_node, offsetof(struct written_rule, preset)},
    {"methods", read_methods, offsetof(struct written_rule, rule.methods), &texts_shape},
    {"secret", read_secret_name, offsetof(struct written_rule, secret)},
    {"auth", read_rule_auth, 0, &auth_shape},
    {"client_certificate", read_client_certificate, offsetof(struct written_rule, rule.certificate),
     &certificate_shape},
    {"placeholder", keep_node, offsetof(struct written_rule, placeholder), &texts_shape},
    {"addresses", read_ranges, offsetof(struct written_rule, rule.addresses), &texts_shape},
    {"tls", read_tls, offsetof(struct written_rule, rule.is_passthrough), ONE_OF(tls_modes)},
    {"access", read_access, offsetof(struct written_rule, access), ONE_OF(accesses)},
    {"repos", keep_node, offsetof(struct written_rule, repos), &texts_shape},
    {"accounts", read_accounts, offsetof(struct written_rule, aws.accounts), &texts_shape},
    {"buckets", read_buckets, offsetof(struct written_rule, aws.buckets), &texts_shape},
    {"operations", read_texts, offsetof(struct written_rule, aws.operations), &texts_shape},
    {"rate", read_rate, offsetof(struct written_rule, quota)},
    {"concurrent", read_concurrent, offsetof(struct written_rule, quota.concurrent)},
    {"budget", read_budget, offsetof(struct written_rule, quota.budget), &budget_shape},
    {"meter", read_meter, offsetof(struct written_rule, rule.meter), ONE_OF(meter_names)},
    {"ask", read_asking, offsetof(struct written_rule, rule.asks)},
    {"git", read_git, offsetof(struct written_rule, bodies[BODY_GIT]), &git_shape},
    {"graphql", read_graphql, offsetof(struct written_rule, bodies[BODY_GRAPHQL]), &graphql_shape},
    {"mcp", read_mcp, offsetof(struct written_rule, bodies[BODY_MCP]), &mcp_shape},
    {0},
};
const struct shape allow_shape = {SHAPE_LIST,
                                  .item = &(const struct shape){SHAPE_TEXT_OR_MAPPING, allow_keys}};

static const struct key deny_keys[] = {
    {"url", keep_node, offsetof(struct written_rule, url)},
    {"methods", read_methods, offsetof(struct written_rule, rule.methods), &texts_shape},
    {0},
};
const struct shape deny_shape = {SHAPE_LIST, .item = &(const struct shape){SHAPE_TEXT_OR_MAPPING, deny_keys}};

bool written_rule_read(struct loader *loader, const struct node *node, enum rule_effect effect,
                       struct written_rule *written) {
    const struct key *keys = effect == RULE_DENY ? deny_keys : allow_keys;
    written->rule.place = node->place;
    if (node->kind == NODE_TEXT)
        written->url = node;
    else if (!read_mapping(loader, node, keys == deny_keys ? "a deny rule" : "a rule", keys, written))
        return false;
    if (written->url && written->preset)
        return reject(loader, node, "a rule has either `url` or `preset`, not both");
    return written->preset || (written->url ? expect_text(loader, written->url)
                                            : reject(loader, node, "the rule needs a `url`"));
}

bool written_rule_add(struct loader *loader, const struct written_rule *written, const char *url,
                      enum rule_effect effect) {
    struct rule *rule = arena_new(loader->arena, sizeof *rule);

    *rule = written->rule;
    rule->layer = loader->layer.kind;
    rule->url = arena_format(loader->arena, "%s%s", strstr(url, "://") ? "" : "https://", url);
    if (written->secret && written->auth.type == AUTH_SIGV4 && !written->auth.parts[PART_ACCESS_KEY])
        return fail_at(
            loader->error, &rule->place,
            "sigv4 needs `access_key`, the name of a secret; the rule's `secret` is the secret key");
    if (written->secret && !rule->credential)
        rule->credential = credential_intern(loader, written->secret, &written->auth);
    struct rule_url parsed;
    const char *problem = rule_url_parse(&loader->scratch, rule, effect, &parsed);
    if (problem)
        return fail_at(loader->error, &rule->place, "%s", problem);
    if (effect == RULE_ALLOW && loader->layer.use == USE_RESTRICTIONS) {
        /* It is here for its limits. It may no longer allow, and a wider rule must not take its place. */
        if (find_governing_rule(loader, &parsed))
            return true;
        *rule = (struct rule){
            .url = rule->url, .place = rule->place, .layer = rule->layer, .methods = rule->methods};
        effect = RULE_DENY;
    }
    if (effect == RULE_ALLOW && layer_is_added(rule->layer) && layer_rule_yields(loader, rule, &parsed))
        return true;
    if (effect != RULE_QUIET)
        vector_push(loader->arena, effect == RULE_ALLOW ? &loader->profile->allow : &loader->profile->deny,
                    rule);
    if (rule->meter ==
        meter_for(METER_UNSET, &parsed.url.origin.host)) /* so that equal rules compare equal */
        rule->meter = METER_UNSET;
    if (!matcher_add(loader->profile->matcher, rule, &parsed, effect, loader->error)) {
        error_add_place(loader->error, &rule->place);
        return false;
    }
    if (rule->credential)
        matcher_add_credential(loader->policy->credentials_by_host, &parsed, rule->credential);
    const struct origin *origin = &parsed.url.origin;
    if (effect == RULE_ALLOW && host_is_local(&origin->host) &&
        (origin->scheme == SCHEME_TCP || written->is_mirror) &&
        !port_is_listed(&loader->profile->host_ports, origin->port))
        vector_push(loader->arena, &loader->profile->host_ports, origin->port);
    return true;
}
