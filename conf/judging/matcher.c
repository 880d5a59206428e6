/* A host pattern has sites, one for each scheme and port. A site has a tree of path segments for its allow
 * rules and two more, in lower case, for its deny rules and for what presets withhold. */
#include "conf/judging/matcher.h"

#include "conf/judging/reading.h"
#include "conf/judging/rule_url.h"

#include <stdlib.h>

enum {
    STEM_LIMIT = 64 /* no withheld segment is longer */
};

struct entry {
    struct rule *rule;
    bool is_alternate; /* here only by another reading of the rule's path than the literal one */
};

struct branch {
    struct branch *any; /* the child for "*"; the named ones are in the matcher's table */
    bool has_named_children;
    VECTOR(struct entry) entries;
};

struct site {
    enum scheme scheme;
    uint16_t port;
    const struct rule *some_allow_rule;
    const struct rule *some_deny_rule;
    struct branch trees[RULE_WITHHOLD + 1]; /* by effect */
};

struct host_pattern {
    VECTOR(struct site *) sites;
    VECTOR(const struct credential *) credentials;
};

struct matcher {
    struct arena arena;
    struct table hosts;    /* by name; "*.example.com" is under ".example.com" */
    struct table children; /* by parent and segment */
    struct table credentials_seen;
    bool has_wildcard_hosts;
    bool has_passthrough;
    bool has_tunnels;
    bool has_body_rules;
    const struct rule *open_rule;
    struct tcp_hosts tcp_hosts;
    uint8_t ports[(UINT16_MAX + 1) / 8];
};

struct matcher *matcher_new(void) {
    return memory_new(sizeof(struct matcher));
}

void matcher_free(struct matcher *matcher) {
    table_free(&matcher->hosts);
    table_free(&matcher->children);
    table_free(&matcher->credentials_seen);
    tcp_hosts_free(&matcher->tcp_hosts);
    arena_free(&matcher->arena);
    free(matcher);
}

bool method_is_valid(struct slice method) {
    for (size_t i = 0; i < method.length; i++)
        if ((method.data[i] < 'A' || method.data[i] > 'Z') && method.data[i] != '-' && method.data[i] != '_')
            return false;
    return method.length > 0 && method.length <= METHOD_LIMIT;
}

bool rule_has_method(const struct rule *rule, struct slice method) {
    vector_each (listed, &rule->methods)
        if (slice_equals(method, slice_of(*listed)))
            return true;
    return rule->methods.count == 0;
}

static struct slice make_lower(struct slice text, char *out) {
    for (size_t i = 0; i < text.length; i++)
        out[i] = ascii_lower(text.data[i]);
    return (struct slice){out, text.length};
}

static struct site *find_site(const struct host_pattern *pattern, const struct origin *origin) {
    vector_each (site, &pattern->sites)
        if ((*site)->scheme == origin->scheme && (*site)->port == origin->port)
            return *site;
    return NULL;
}

/* Building. */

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
    struct site *site = find_site(pattern, origin);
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

bool rules_treat_alike(const struct rule *a, const struct rule *b) {
    return a->credential == b->credential && a->certificate == b->certificate && a->quota == b->quota &&
           (a->body == b->body || (a->body && b->body && strcmp(a->body->text, b->body->text) == 0));
}

static const char *difference(const struct rule *a, const struct rule *b) {
    if (a->certificate != b->certificate ||
        (a->credential != b->credential && !(a->has_usual_key && b->has_usual_key)))
        return "credentials";
    struct rule same_key = *a;
    same_key.credential = b->credential;
    /* One preset may be there twice, to read all and to write to a part. */
    if (!rules_treat_alike(&same_key, b) &&
        !(a->is_from_preset && b->is_from_preset && (a->refuses_websocket || b->refuses_websocket)))
        return "limits";
    return same_addresses(a, b) ? NULL : "addresses";
}

static bool only_allows(const struct rule *rule) {
    return rules_treat_alike(rule, &(struct rule){0});
}

/* For two rules with one URL. A preset may gain a rule that a policy has too, and that policy must still
 * load. Limits with no secret outrank no key, since they were most likely meant for the preset. */
static bool outranks(const struct rule *rule, const struct rule *other) {
    if (rule->is_from_preset == other->is_from_preset || rule->yields)
        return false;
    const struct rule *own = rule->is_from_preset ? other : rule;
    if (only_allows(own) && !own->addresses.count)
        return rule != own;
    return rule == own && (own->credential || own->certificate || !other->credential);
}

static bool check_for_tie(const struct branch *branch, const struct rule *rule, struct error *error) {
    vector_each (entry, &branch->entries) {
        const struct rule *other = entry->rule;
        if (rule->yields || entry->is_alternate || !methods_overlap(rule, other))
            continue;
        if (difference(rule, other) && !outranks(rule, other) && !outranks(other, rule))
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
            !outranks(added.rule, entry->rule)) {
            added.rule->covered_by = is_literal ? entry->rule : added.rule->covered_by;
            return;
        }
    vector_push(&matcher->arena, &branch->entries, added);
}

static bool add_readings(struct matcher *matcher, struct site *site, struct rule *rule,
                         enum rule_effect effect, struct slice path, struct error *error) {
    char scratch[URL_LIMIT];

    unsigned habits = reading_habits(path, scratch);
    unsigned reading = 0;
    do {
        struct slice segments = reading_apply(path, reading, scratch);
        if (effect != RULE_ALLOW)
            segments = make_lower(segments, scratch);
        struct branch *branch = add_branch(matcher, &site->trees[effect], segments);
        if (effect == RULE_ALLOW && !reading && !check_for_tie(branch, rule, error))
            return false;
        add_entry(matcher, branch, (struct entry){rule, effect == RULE_ALLOW && reading}, !reading);
    } while ((reading = reading_next(reading, habits)));
    return true;
}

static bool is_tunnel(const struct site *site, const struct rule *rule) {
    return site->scheme == SCHEME_TCP || rule->is_passthrough;
}

/* A tunnel would go round whatever another rule for its host and port says. */
static bool check_for_bypass(const struct host_pattern *pattern, const struct site *own,
                             const struct rule *rule, struct error *error) {
    vector_each (site, &pattern->sites) {
        const struct rule *other = (*site)->some_allow_rule;
        if (other && (*site)->port == own->port && (is_tunnel(own, rule) || is_tunnel(*site, other)) &&
            (*site != own || is_tunnel(own, rule) != is_tunnel(own, other)))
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
    matcher->has_tunnels |= is_tunnel(site, rule);
    matcher->has_body_rules |= rule->body != NULL;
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

void matcher_open(struct matcher *matcher, const struct rule *rule) {
    matcher->open_rule = rule;
}

static bool add_deny_rule(struct matcher *matcher, struct host_pattern *pattern, struct rule *rule,
                          const struct url *url, struct error *error) {
    for (enum scheme scheme = SCHEME_HTTP; scheme <= SCHEME_TCP; scheme++) {
        if (scheme != url->origin.scheme &&
            url->origin.scheme != SCHEME_TCP) /* tcp:// covers all on its port */
            continue;
        struct site *site = add_site(matcher, pattern, &(struct origin){scheme, url->origin.port});
        site->some_deny_rule = rule;
        if (!add_readings(matcher, site, rule, RULE_DENY, url->path, error))
            return false;
    }
    return true;
}

bool matcher_add(struct matcher *matcher, struct rule *rule, const struct rule_url *parsed,
                 enum rule_effect effect, struct error *error) {
    const struct origin *origin = &parsed->url.origin;
    struct host_pattern *pattern = add_host_of(matcher, parsed);
    if (effect == RULE_DENY)
        return add_deny_rule(matcher, pattern, rule, &parsed->url, error);
    if (effect == RULE_WITHHOLD)
        return add_readings(matcher, add_site(matcher, pattern, origin), rule, effect, parsed->url.path,
                            error);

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
    return add_readings(matcher, site, rule, RULE_ALLOW, parsed->url.path, error);
}

/* Judging. */

/* The patterns that match a host, the most specific first. */
struct patterns {
    const struct host_pattern *items[HOST_LIMIT / 2 + 1];
    size_t count;
};

static void find_patterns(const struct matcher *matcher, const struct host *host, struct patterns *patterns) {
    patterns->count = 0;
    for (const char *suffix = host->name; suffix; suffix = strchr(suffix + 1, '.')) {
        struct slice key = slice_skip(host_name(host), (size_t)(suffix - host->name));
        const struct host_pattern *pattern = table_get(&matcher->hosts, NULL, key);
        if (pattern)
            patterns->items[patterns->count++] = pattern;
        if (host->is_address || !matcher->has_wildcard_hosts)
            break;
    }
}

struct search {
    const struct matcher *matcher;
    struct slice method;
    unsigned reading;
    bool takes_presets_only;
    bool takes_suffixes;
    const struct rule *best;
    size_t best_rank;
    size_t best_named_depth; /* of its last segment that is not "*" */
    const struct rule *with_other_methods;
};

static bool is_passed_over(const struct search *search, const struct entry *entry) {
    return (entry->is_alternate && !search->reading) ||
           (search->takes_presets_only && !entry->rule->is_from_preset) ||
           (entry->rule->has_slashes_in_ids && (search->reading & READING_SPLIT_ENCODED_SLASH));
}

/* Deeper wins. At equal depth the first found wins, and named segments are tried before "*". */
static void search_tree(struct search *search, const struct branch *branch, struct slice segments,
                        size_t depth, size_t named_depth) {
    const struct rule *from_elsewhere = search->best;
    vector_each (entry, &branch->entries) {
        size_t rank = 2 * depth + (entry->is_alternate ? 1 : 2);
        if (is_passed_over(search, entry))
            continue;
        if (!rule_has_method(entry->rule, search->method)) {
            search->with_other_methods = entry->rule;
        } else if (rank > search->best_rank || (rank == search->best_rank && search->best != from_elsewhere &&
                                                outranks(entry->rule, search->best))) {
            search->best = entry->rule;
            search->best_rank = rank;
            search->best_named_depth = named_depth;
        }
    }
    if (!segments.length)
        return;
    const struct table *children = &search->matcher->children;
    struct slice segment = slice_take_until(&segments, 0);
    const struct branch *named = branch->has_named_children ? table_get(children, branch, segment) : NULL;
    if (named)
        search_tree(search, named, segments, depth + 1, depth + 1);
    /* Rails and Grape read "keys.json" as "keys", and Google's APIs put a verb after a colon. */
    for (size_t i = 1; search->takes_suffixes && i < segment.length && i <= STEM_LIMIT; i++)
        if ((segment.data[i] == '.' || segment.data[i] == ':') &&
            (named = table_get(children, branch, slice_first(segment, i))))
            search_tree(search, named, segments, depth + 1, depth + 1);
    if (branch->any)
        search_tree(search, branch->any, segments, depth + 1, named_depth);
}

static void search_sites(struct search *search, const struct patterns *patterns, const struct origin *origin,
                         enum rule_effect effect, struct slice segments) {
    for (size_t i = 0; i < patterns->count && !search->best; i++) {
        const struct site *site = find_site(patterns->items[i], origin);
        if (site)
            search_tree(search, &site->trees[effect], segments, 0, 0);
    }
}

/* A preset's own rule for a withheld path is the one that reads its GraphQL, so other spellings stay shut. */
static bool lifts(const struct search *allow, const struct search *withheld) {
    const struct rule *rule = allow->best;
    return allow->best_named_depth >= withheld->best_named_depth &&
           (!rule->is_from_preset || (rule->body && rule->body->kind == BODY_GRAPHQL));
}

/* `lifting` is kept across readings: a rule that says nothing but to lift, and leaves the rest to the preset.
 */
static struct verdict judge_reading(const struct matcher *matcher, const struct patterns *patterns,
                                    struct slice method, const struct url *url, unsigned reading,
                                    const struct rule **lifting, char *scratch) {
    struct slice segments = reading_apply(url->path, reading, scratch);
    const struct search blank = {.matcher = matcher, .method = method, .reading = reading};
    struct search allow = blank;
    struct search deny = blank;
    struct search withheld = blank;
    withheld.takes_suffixes = true;
    search_sites(&allow, patterns, &url->origin, RULE_ALLOW, segments);
    search_sites(&deny, patterns, &url->origin, RULE_DENY, make_lower(segments, scratch));
    if (deny.best)
        return (struct verdict){REASON_DENY_RULE, deny.best};
    if (allow.best)
        search_sites(&withheld, patterns, &url->origin, RULE_WITHHOLD, segments);
    if (withheld.best && !lifts(&allow, &withheld))
        return (struct verdict){REASON_WITHHELD, withheld.best};
    if (withheld.best && only_allows(allow.best))
        *lifting = allow.best;
    if (allow.best && !allow.best->body && matcher->has_body_rules) {
        /* A server that ignores letter case would let a wider rule go round one that reads bodies. */
        struct search folded = blank;
        search_sites(&folded, patterns, &url->origin, RULE_ALLOW, segments);
        if (folded.best && folded.best->body)
            return (struct verdict){REASON_AMBIGUOUS_PATH, folded.best};
    }
    if (allow.best && allow.best == *lifting) {
        struct search preset = blank;
        preset.takes_presets_only = true;
        search_sites(&preset, patterns, &url->origin, RULE_ALLOW, reading_apply(url->path, reading, scratch));
        allow.best = preset.best ? preset.best : allow.best;
    }
    if (allow.best || (matcher->open_rule && !(allow.with_other_methods && allow.with_other_methods->body)))
        return (struct verdict){REASON_NONE, allow.best ? allow.best : matcher->open_rule};
    return (struct verdict){allow.with_other_methods ? REASON_METHOD : REASON_NO_RULE,
                            allow.with_other_methods};
}

struct verdict matcher_judge(const struct matcher *matcher, struct slice method, const struct url *url) {
    /* TRACE and its IIS twin echo the request, credential and all. CONNECT would end the judging. */
    if (slice_equals(method, SLICE("TRACE")) || slice_equals(method, SLICE("TRACK")) ||
        slice_equals(method, SLICE("CONNECT")))
        return (struct verdict){REASON_TRACE};
    char scratch[URL_LIMIT];
    unsigned habits = reading_habits(url->path, scratch);
    bool is_read = slice_equals(method, SLICE("GET")) || slice_equals(method, SLICE("HEAD"));
    if (((habits & READING_DROP_DOTS) && !is_read) || reading_has_unsafe_dots(url->path, habits, scratch))
        return (struct verdict){REASON_DOT_SEGMENT};
    struct patterns patterns;
    find_patterns(matcher, &url->origin.host, &patterns);
    const struct rule *lifting = NULL;
    struct verdict literal = judge_reading(matcher, &patterns, method, url, 0, &lifting, scratch);
    if (literal.reason)
        return literal;

    for (unsigned reading = 0; (reading = reading_next(reading, habits));) {
        struct verdict other = judge_reading(matcher, &patterns, method, url, reading, &lifting, scratch);
        if (other.reason == REASON_DENY_RULE || other.reason == REASON_WITHHELD)
            return other;
        if (other.reason || !rules_treat_alike(other.rule, literal.rule))
            return (struct verdict){REASON_AMBIGUOUS_PATH, literal.rule};
    }
    return literal;
}

static struct verdict judge_site(const struct patterns *patterns, const struct origin *origin) {
    struct verdict verdict = {REASON_NO_RULE};
    for (size_t i = 0; i < patterns->count; i++) {
        const struct site *site = find_site(patterns->items[i], origin);
        if (!site)
            continue;
        vector_each (entry, &site->trees[RULE_DENY].entries)
            if (!entry->rule->methods.count)
                return (struct verdict){REASON_DENY_RULE, entry->rule};
        if (verdict.reason && site->some_allow_rule)
            verdict = (struct verdict){REASON_NONE, site->some_allow_rule};
    }
    return verdict;
}

static struct verdict open_if_learning(const struct matcher *matcher, struct verdict verdict) {
    return verdict.reason == REASON_NO_RULE && matcher->open_rule
               ? (struct verdict){REASON_NONE, matcher->open_rule}
               : verdict;
}

struct verdict matcher_judge_origin(const struct matcher *matcher, const struct origin *origin) {
    struct patterns patterns;
    find_patterns(matcher, &origin->host, &patterns);
    return open_if_learning(matcher, judge_site(&patterns, origin));
}

struct verdict matcher_judge_host(const struct matcher *matcher, const struct host *host) {
    struct patterns patterns;
    find_patterns(matcher, host, &patterns);
    struct verdict refusal = {REASON_NO_RULE};
    for (size_t i = 0; i < patterns.count; i++)
        vector_each (site, &patterns.items[i]->sites) {
            struct verdict verdict = judge_site(&patterns, &(struct origin){(*site)->scheme, (*site)->port});
            if (!verdict.reason)
                return verdict;
            refusal = verdict.reason == REASON_DENY_RULE ? verdict : refusal;
        }
    return open_if_learning(matcher, refusal);
}

struct verdict matcher_judge_tunnel(const struct matcher *matcher, const struct origin *origin) {
    if (!matcher->has_tunnels)
        return (struct verdict){REASON_NO_RULE};
    struct patterns patterns;
    find_patterns(matcher, &origin->host, &patterns);
    const struct site *closest = NULL;
    const struct rule *denying = NULL;
    for (size_t i = 0; i < patterns.count; i++)
        vector_each (site, &patterns.items[i]->sites) {
            if ((*site)->port != origin->port)
                continue;
            denying = denying ? denying : (*site)->some_deny_rule;
            if (!closest && (*site)->scheme == origin->scheme && (*site)->some_allow_rule)
                closest = *site;
        }
    if (!closest || !is_tunnel(closest, closest->some_allow_rule))
        return (struct verdict){REASON_NO_RULE};
    return denying ? (struct verdict){REASON_DENY_RULE, denying}
                   : (struct verdict){REASON_NONE, closest->some_allow_rule};
}

bool matcher_has_passthrough(const struct matcher *matcher) {
    return matcher->has_passthrough;
}

bool matcher_has_tunnels(const struct matcher *matcher) {
    return matcher->has_tunnels;
}

const struct tcp_hosts *matcher_tcp_hosts(const struct matcher *matcher) {
    return &matcher->tcp_hosts;
}

bool matcher_uses_port(const struct matcher *matcher, uint16_t port) {
    return matcher->open_rule || matcher->ports[port / 8] & 1 << port % 8;
}

bool matcher_visit_credentials(const struct matcher *matcher, const struct host *host,
                               void (*visit)(const struct credential *credential, void *context),
                               void *context) {
    struct patterns patterns;
    find_patterns(matcher, host, &patterns);
    bool has_any = false;
    for (size_t i = 0; i < patterns.count; i++)
        vector_each (credential, &patterns.items[i]->credentials) {
            has_any = true;
            visit(*credential, context);
        }
    return has_any;
}
