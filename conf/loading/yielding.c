#include "conf/loading/yielding.h"

#include "conf/loading/budget.h"

/* Each rule is parsed once, since it is compared with every rule of a layer. */
static const struct rule_url *url_of(struct loader *loader, const struct rule *rule) {
    struct rule_url *parsed = table_get(&loader->seen, rule, SLICE("url"));
    if (!parsed) {
        parsed = arena_new(&loader->scratch, sizeof *parsed);
        rule_url_parse(&loader->scratch, rule, RULE_DENY, parsed);
        table_put(&loader->seen, rule, SLICE("url"), parsed);
    }
    return parsed;
}

static bool has_host(const struct rule_url *wide, const struct rule_url *narrow) {
    struct slice name = host_name(&wide->url.origin.host);
    struct slice other = host_name(&narrow->url.origin.host);
    return wide->is_wildcard ? slice_ends_with(other, slice_skip(name, 1))
                             : !narrow->is_wildcard && slice_equals(name, other);
}

static bool is_tunnel(const struct rule *rule, const struct rule_url *parsed) {
    return rule->is_passthrough || parsed->url.origin.scheme == SCHEME_TCP;
}

static bool have_same_site(const struct rule_url *a, const struct rule_url *b) {
    return a->url.origin.scheme == b->url.origin.scheme && a->url.origin.port == b->url.origin.port;
}

/* Each port of localhost is a service of its own, but elsewhere one service often answers on several. */
static bool is_other_way_in(const struct rule *rule, const struct rule_url *ours,
                            const struct rule_url *theirs) {
    if (host_is_local(&ours->url.origin.host) && host_is_local(&theirs->url.origin.host))
        return ours->url.origin.port == theirs->url.origin.port &&
               (is_tunnel(rule, ours) || !have_same_site(ours, theirs) || !has_host(theirs, ours));
    return (has_host(ours, theirs) || has_host(theirs, ours)) &&
           (is_tunnel(rule, ours) || !have_same_site(ours, theirs));
}

/* One policy cannot have a tunnel and another rule for the same host and port. */
static bool clashes(const struct rule *rule, const struct rule_url *ours, const struct rule *other,
                    const struct rule_url *theirs) {
    return (is_tunnel(rule, ours) || is_tunnel(other, theirs)) &&
           ours->url.origin.port == theirs->url.origin.port && has_host(ours, theirs) &&
           has_host(theirs, ours) &&
           !(have_same_site(ours, theirs) && is_tunnel(rule, ours) == is_tunnel(other, theirs));
}

static const struct rule *find_bypassed(struct loader *loader, const struct rule *rule,
                                        const struct rule_url *parsed) {
    bool is_projects = rule->layer == LAYER_PROJECT;
    vector_each (other, &loader->profile->allow) {
        if ((*other)->layer >= rule->layer)
            continue;
        const struct rule_url *theirs = url_of(loader, *other);
        bool has_limit = !rule_only_allows(*other) || (*other)->refuses_websocket;
        if (clashes(rule, parsed, *other, theirs) ||
            (is_projects && has_limit && is_other_way_in(rule, parsed, theirs)))
            return *other;
    }
    /* A deny rule for http:// is most likely there to make clients use TLS. */
    bool is_https =
        parsed->url.origin.scheme == SCHEME_HTTPS && parsed->url.origin.port == 443 && !rule->is_passthrough;
    vector_each (other, &loader->profile->deny)
        if (is_projects && !is_https && (*other)->layer == LAYER_USER &&
            is_other_way_in(rule, parsed, url_of(loader, *other)))
            return *other;
    return NULL;
}

static bool sends_key(const struct rule *rule, const struct secret *key) {
    const struct secret *secrets[RULE_SECRET_LIMIT];
    for (size_t count = rule_list_secrets(rule, secrets); count--;)
        if (secrets[count] == key || secrets_have_same_source(secrets[count], key))
            return true;
    return false;
}

/* The paths, repositories and limits of the user's rules are limits on their keys. So is a secret's rate,
 * which the same key under another name would not have. */
static const struct place *find_claim_on_key(const struct loader *loader, const struct rule *rule) {
    const struct secret *secrets[RULE_SECRET_LIMIT];
    for (size_t count = rule_list_secrets(rule, secrets); count--;) {
        vector_each (other, &loader->profile->allow)
            if ((*other)->layer == LAYER_USER && sends_key(*other, secrets[count]))
                return &(*other)->place;
        vector_each (other, &loader->policy->secrets)
            if (*other != secrets[count] && (*other)->quota.count &&
                secrets_have_same_source(*other, secrets[count]))
                return &(*other)->place;
    }
    return NULL;
}

static bool has_path(struct slice wide, struct slice narrow) {
    wide.length -= slice_ends_with(wide, SLICE("/"));
    return slice_take_prefix(&narrow, wide) && (!narrow.length || narrow.data[0] == '/');
}

const struct rule *find_governing_rule(struct loader *loader, const struct rule_url *parsed) {
    const struct rule *closest = NULL;
    vector_each (other, &loader->profile->allow) {
        if ((*other)->layer != LAYER_USER)
            break;
        const struct rule_url *theirs = url_of(loader, *other);
        if (has_host(theirs, parsed) && have_same_site(theirs, parsed) &&
            has_path(theirs->url.path, parsed->url.path) && (!closest || rule_binds_layers(closest)))
            closest = *other;
    }
    return closest && rule_binds_layers(closest) ? closest : NULL;
}

/* The matcher would pass such a rule over, and its author expects its key or its limit to count. */
static void note_if_overruled(struct loader *loader, const struct rule *rule, const struct rule_url *parsed) {
    const struct rule *governing = rule->layer == LAYER_PROJECT && !rule->preset && !rule_only_allows(rule)
                                       ? find_governing_rule(loader, parsed)
                                       : NULL;
    if (governing)
        loader_add_note(loader, rule->place.file,
                        arena_format(&loader->scratch,
                                     "the rule for %s has no effect, since your own rule decides there (%s)",
                                     rule->url, place_format(&loader->scratch, &governing->place)));
}

bool layer_rule_yields(struct loader *loader, const struct rule *rule, const struct rule_url *parsed) {
    const struct place *claim = rule->layer == LAYER_PROJECT ? find_claim_on_key(loader, rule) : NULL;
    const struct rule *bypassed = claim ? NULL : find_bypassed(loader, rule, parsed);
    if (!claim && !bypassed) {
        note_if_overruled(loader, rule, parsed);
        return false;
    }
    struct arena *scratch = &loader->scratch;
    loader_add_note(
        loader, rule->place.file,
        arena_format(scratch, "%s%s is left out, since %s (%s)",
                     rule->preset ? "a part of the preset " : "the rule for ",
                     rule->preset ? rule->preset : rule->url,
                     claim ? "your own policy says how its key is used" : "it could go round another rule",
                     place_format(scratch, claim ? claim : &bypassed->place)));
    return true;
}
