#include "conf/judging/matcher_index.h"

#include "conf/judging/normalization.h"

#include <stdlib.h>

struct matcher *matcher_new(void) {
    return memory_new(sizeof(struct matcher));
}

void matcher_free(struct matcher *matcher) {
    table_free(&matcher->hosts);
    table_free(&matcher->children);
    table_free(&matcher->credentials_seen);
    table_free(&matcher->answers);
    tcp_hosts_free(&matcher->tcp_hosts);
    arena_free(&matcher->arena);
    free(matcher);
}

static struct host_pattern *add_host_pattern(struct matcher *matcher, struct slice key) {
    struct host_pattern *pattern = table_get(&matcher->hosts, NULL, key);
    if (!pattern) {
        pattern = arena_new(&matcher->arena, sizeof *pattern);
        table_put(&matcher->hosts, NULL, key, pattern);
        matcher->has_wildcard_hosts |= key.data[0] == '.';
    }
    return pattern;
}

static struct site *add_site(struct matcher *matcher, struct host_pattern *pattern,
                             const struct origin *origin) {
    struct site *site = host_pattern_find_site(pattern, origin);
    if (!site) {
        site = arena_new(&matcher->arena, sizeof *site);
        *site = (struct site){.scheme = origin->scheme, .port = origin->port};
        vector_push(&matcher->arena, &pattern->sites, site);
    }
    return site;
}

static struct branch *add_branch(struct matcher *matcher, struct branch *branch, struct slice segments) {
    while (segments.length) {
        struct slice segment = slice_take_until(&segments, 0);
        bool is_any = slice_equals(segment, SLICE("*"));
        struct branch *child = is_any ? branch->any : table_get(&matcher->children, branch, segment);
        if (!child) {
            child = arena_new(&matcher->arena, sizeof *child);
            if (is_any)
                branch->any = child;
            else
                table_put(&matcher->children, branch, segment, child);
            branch->has_named_children |= !is_any;
        }
        branch = child;
    }
    return branch;
}

static bool methods_overlap(const struct rule *a, const struct rule *b) {
    vector_each (method, &a->methods)
        if (rule_has_method(b, slice_of(*method)))
            return true;
    return a->methods.count == 0;
}

static bool methods_cover(const struct rule *wide, const struct rule *narrow) {
    vector_each (method, &narrow->methods)
        if (!rule_has_method(wide, slice_of(*method)))
            return false;
    return narrow->methods.count > 0 || wide->methods.count == 0;
}

static bool same_addresses(const struct rule *a, const struct rule *b) {
    size_t count = a->addresses.count;
    return count == b->addresses.count &&
           (!count || memcmp(a->addresses.items, b->addresses.items, count * sizeof(struct range)) == 0);
}

static const char *difference(const struct rule *a, const struct rule *b) {
    if (a->certificate != b->certificate ||
        (a->credential != b->credential && !(a->has_found_key && b->has_found_key)))
        return "credentials";
    struct rule same_key = *a;
    same_key.credential = b->credential;
    /* A policy may name one preset twice: once to read everything, and once to write to a part. */
    if (!rules_treat_alike(&same_key, b) &&
        !(a->is_from_preset && b->is_from_preset && (a->refuses_websocket || b->refuses_websocket)))
        return "limits";
    return same_addresses(a, b) ? NULL : "addresses";
}

static bool check_for_tie(const struct branch *branch, const struct rule *rule, struct error *error) {
    vector_each (entry, &branch->entries) {
        const struct rule *other = entry->rule;
        if (rule->defers_to_earlier || rule->layer != other->layer || entry->is_alternate ||
            !methods_overlap(rule, other))
            continue;
        if (difference(rule, other) && !rule_outranks(rule, other) && !rule_outranks(other, rule))
            return fail(error,
                        "this rule ties with the one on line %u: both match %s, with different %s; "
                        "remove one, or give them different paths or methods",
                        other->place.line, rule->url, difference(rule, other));
    }
    return true;
}

static void add_entry(struct matcher *matcher, struct branch *branch, struct entry added, bool is_literal) {
    vector_each (entry, &branch->entries)
        if ((!entry->is_alternate || added.is_alternate) && methods_cover(entry->rule, added.rule) &&
            !rule_outranks(added.rule, entry->rule)) {
            added.rule->covered_by = is_literal ? entry->rule : added.rule->covered_by;
            return;
        }
    vector_push(&matcher->arena, &branch->entries, added);
}

static bool add_path(struct matcher *matcher, struct site *site, struct rule *rule, enum rule_effect effect,
                     struct slice path, struct error *error) {
    char scratch[URL_LIMIT];

    unsigned relevant = normalization_relevant_steps(path, scratch);
    unsigned steps = 0;
    do {
        struct slice segments = normalization_apply(path, steps, scratch);
        if (effect != RULE_ALLOW)
            segments = segments_to_lower(segments, scratch);
        struct branch *branch = add_branch(matcher, &site->trees[effect], segments);
        if (effect == RULE_ALLOW && !steps && !check_for_tie(branch, rule, error))
            return false;
        add_entry(matcher, branch,
                  (struct entry){.rule = rule, .is_alternate = effect == RULE_ALLOW && steps}, !steps);
    } while ((steps = normalization_next(steps, relevant)));
    return true;
}

/* A tunnel would go round whatever another rule for its host and port says. */
static bool check_for_bypass(const struct host_pattern *pattern, const struct site *own,
                             const struct rule *rule, struct error *error) {
    vector_each (site, &pattern->sites) {
        const struct rule *other = (*site)->some_allow_rule;
        if (other && (*site)->port == own->port &&
            (site_is_tunnel(own, rule) || site_is_tunnel(*site, other)) &&
            (*site != own || site_is_tunnel(own, rule) != site_is_tunnel(own, other)))
            return fail(error,
                        "%s and %s (line %u) have the same host and port, and one of them lets everything "
                        "through unread; remove one",
                        rule->url, other->url, other->place.line);
    }
    return true;
}

static void note_allow_rule(struct matcher *matcher, struct site *site, const struct rule *rule) {
    site->some_allow_rule = site->some_allow_rule ? site->some_allow_rule : rule;
    if (site->scheme != SCHEME_TCP)
        matcher->ports[site->port / 8] |= (uint8_t)(1 << site->port % 8);
    matcher->has_passthrough |= rule->is_passthrough;
    matcher->has_tunnels |= site_is_tunnel(site, rule);
    matcher->has_body_rules |= rule->body != NULL;
    site->has_body_rules |= rule->body != NULL;
}

static struct host_pattern *add_host_of(struct matcher *matcher, const struct rule_url *parsed) {
    return add_host_pattern(matcher,
                            slice_skip(host_name(&parsed->url.origin.host), parsed->is_wildcard ? 1 : 0));
}

void matcher_add_credential(struct matcher *matcher, const struct rule_url *parsed,
                            const struct credential *credential) {
    struct host_pattern *pattern = add_host_of(matcher, parsed);
    struct slice key = {(const char *)&credential->index, sizeof credential->index};
    if (!table_get(&matcher->credentials_seen, pattern, key)) {
        table_put(&matcher->credentials_seen, pattern, key, pattern);
        vector_push(&matcher->arena, &pattern->credentials, credential);
    }
}

void matcher_set_open_rule(struct matcher *matcher, const struct rule *rule) {
    matcher->open_rule = rule;
}

void matcher_add_answer(struct matcher *matcher, struct slice scope) {
    static const struct rule answered = {.url = "an answer", .place = {.file = "an answer"}};
    matcher->answered_rule = &answered;
    table_add(&matcher->answers, NULL, scope, matcher);
}

static void add_folded(struct matcher *matcher, struct rule *rule) {
    AUTO_ARENA struct arena arena = {0};
    char scratch[URL_LIMIT];
    struct rule_url parsed;
    rule_url_parse(&arena, rule, RULE_ALLOW, &parsed);
    struct site *site = add_site(matcher, add_host_of(matcher, &parsed), &parsed.url.origin);
    unsigned relevant = normalization_relevant_steps(parsed.url.path, scratch);
    unsigned steps = 0;
    do {
        struct slice segments =
            segments_to_lower(normalization_apply(parsed.url.path, steps, scratch), scratch);
        add_entry(matcher, add_branch(matcher, &site->trees[TREE_FOLDED], segments),
                  (struct entry){.rule = rule, .is_alternate = steps}, false);
    } while ((steps = normalization_next(steps, relevant)));
}

void matcher_finish(struct matcher *matcher, const rule_vector *allow) {
    vector_each (rule, allow)
        matcher->has_folded_trees |= rule_may_ask(*rule);
    for (size_t i = 0; matcher->has_folded_trees && i < allow->count; i++)
        if (!allow->items[i]->covered_by) /* a rule may be changed until the policy is loaded */
            add_folded(matcher, (struct rule *)allow->items[i]);
}

static bool add_refusing_rule(struct matcher *matcher, struct host_pattern *pattern, struct rule *rule,
                              enum rule_effect effect, const struct url *url, struct error *error) {
    for (enum scheme scheme = SCHEME_HTTP; scheme <= SCHEME_TCP; scheme++) {
        if (scheme != url->origin.scheme &&
            url->origin.scheme != SCHEME_TCP) /* a tcp:// rule denies every scheme on its port */
            continue;
        struct site *site = add_site(matcher, pattern, &(struct origin){scheme, url->origin.port});
        site->some_deny_rule = effect == RULE_DENY ? rule : site->some_deny_rule;
        if (!add_path(matcher, site, rule, effect, url->path, error))
            return false;
    }
    return true;
}

bool matcher_add(struct matcher *matcher, struct rule *rule, const struct rule_url *parsed,
                 enum rule_effect effect, struct error *error) {
    const struct origin *origin = &parsed->url.origin;
    struct host_pattern *pattern = add_host_of(matcher, parsed);
    matcher->has_quiet_rules |= effect == RULE_QUIET;
    if (effect == RULE_DENY || effect == RULE_QUIET)
        return add_refusing_rule(matcher, pattern, rule, effect, &parsed->url, error);
    if (effect == RULE_WITHHOLD)
        return add_path(matcher, add_site(matcher, pattern, origin), rule, effect, parsed->url.path, error);

    if (origin->host.is_address) {
        vector_push(&matcher->arena, &rule->addresses, ((struct range){origin->host.address, 128}));
    } else if (origin->scheme == SCHEME_TCP && host_is_local(&origin->host)) {
        vector_push(&matcher->arena, &rule->addresses, ((struct range){loopback_v4, 128}));
        vector_push(&matcher->arena, &rule->addresses, ((struct range){loopback_v6, 128}));
    } else if (origin->scheme == SCHEME_TCP && !tcp_hosts_add(&matcher->tcp_hosts, &origin->host)) {
        return fail(error, "tcp:// rules may name at most %d hosts", TCP_HOST_LIMIT);
    }
    if (origin->scheme == SCHEME_HTTP && rule->credential && !rule->addresses.count)
        return fail(error, "over http:// a secret goes only to the rule's own `addresses`; use https://, "
                           "or list them, as in `addresses: [127.0.0.1]`");
    struct site *site = add_site(matcher, pattern, origin);
    if (!check_for_bypass(pattern, site, rule, error))
        return false;
    note_allow_rule(matcher, site, rule);
    return add_path(matcher, site, rule, RULE_ALLOW, parsed->url.path, error);
}
