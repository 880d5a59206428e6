/* A host pattern has sites, one for each scheme and port. A site has a tree of path segments for its allow
 * rules and another, in lower case, for its deny rules. */
#include "conf/matcher.h"

#include "conf/reading.h"

#include <stdlib.h>

struct entry {
    const struct rule *rule;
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
    struct branch trees[2]; /* by effect */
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
    uint8_t ports[(UINT16_MAX + 1) / 8];
};

struct matcher *matcher_new(void) {
    return memory_new(sizeof(struct matcher));
}

void matcher_free(struct matcher *matcher) {
    table_free(&matcher->hosts);
    table_free(&matcher->children);
    table_free(&matcher->credentials_seen);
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

/* A wildcard host is read with "x" in place of its "*", so that the one URL reader can check the rest. */
static const char *parse_rule_url(char *text, struct url *url, struct slice *host_key) {
    char *host = strstr(text, "://") + 3;
    bool is_wildcard = strncmp(host, "*.", 2) == 0;
    if (is_wildcard)
        host[0] = 'x';
    if (memchr(host, '*', strcspn(host, "/")))
        return "* in a host must be the whole first label, as in *.example.com";
    const char *problem = url_parse(slice_of(text), url);
    if (problem)
        return problem;
    if (is_wildcard && url->origin.host.length < 2)
        return "* in a host needs a domain behind it, as in *.example.com";
    if (url->query.length)
        return "a rule matches no query; end its URL before the ?";
    *host_key = slice_skip(host_name(&url->origin.host), is_wildcard ? 1 : 0);
    return NULL;
}

static const char *check_rule_segments(struct slice segments) {
    if (reading_has_dot_segment(segments))
        return "a rule's path may not have a . or .. segment";
    for (size_t count = 0; segments.length; count++) {
        struct slice segment = slice_take_until(&segments, 0);
        if (!segment.length)
            return "a rule's path may not have doubled slashes";
        if (slice_has(segment, '*') && segment.length > 1)
            return "* in a path stands for one whole segment; a rule covers all below its path already";
        if (count == RULE_SEGMENT_LIMIT)
            return "a rule's path may have at most 64 segments";
    }
    return NULL;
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

/* A flag only adds to the file, so it never ties: it comes later, and the earlier rule decides. */
static bool check_for_tie(const struct branch *branch, const struct rule *rule, struct error *error) {
    vector_each (entry, &branch->entries) {
        const struct rule *other = entry->rule;
        if (rule->is_from_flag || entry->is_alternate || !methods_overlap(rule, other))
            continue;
        if (rule->credential != other->credential || !same_addresses(rule, other))
            return fail(error,
                        "this rule ties with the one on line %u: both match %s, with different %s; "
                        "remove one, or give them different paths or methods",
                        other->place.line, rule->url,
                        rule->credential != other->credential ? "credentials" : "addresses");
    }
    return true;
}

static void add_entry(struct matcher *matcher, struct branch *branch, struct entry added) {
    vector_each (entry, &branch->entries)
        if ((!entry->is_alternate || added.is_alternate) && methods_cover(entry->rule, added.rule))
            return; /* it could never decide */
    vector_push(&matcher->arena, &branch->entries, added);
}

static bool add_readings(struct matcher *matcher, struct site *site, const struct rule *rule,
                         enum rule_effect effect, struct slice path, struct error *error) {
    char scratch[URL_LIMIT];
    const char *problem = check_rule_segments(reading_apply(path, 0, scratch));
    if (problem)
        return fail(error, "%s", problem);
    unsigned habits = reading_habits(path, scratch);
    unsigned reading = 0;
    do {
        struct slice segments = reading_apply(path, reading, scratch);
        if (effect == RULE_DENY)
            segments = make_lower(segments, scratch);
        struct branch *branch = add_branch(matcher, &site->trees[effect], segments);
        if (effect == RULE_ALLOW && !reading && !check_for_tie(branch, rule, error))
            return false;
        add_entry(matcher, branch, (struct entry){rule, effect == RULE_ALLOW && reading});
    } while ((reading = reading_next(reading, habits)));
    return true;
}

static void note_allow_rule(struct matcher *matcher, struct host_pattern *pattern, struct site *site,
                            const struct rule *rule) {
    site->some_allow_rule = site->some_allow_rule ? site->some_allow_rule : rule;
    matcher->ports[site->port / 8] |= (uint8_t)(1 << site->port % 8);
    if (!rule->credential)
        return;
    struct slice key = {(const char *)&rule->credential->index, sizeof rule->credential->index};
    if (!table_get(&matcher->credentials_seen, pattern, key)) {
        table_put(&matcher->credentials_seen, pattern, key, pattern);
        vector_push(&matcher->arena, &pattern->credentials, rule->credential);
    }
}

bool matcher_add(struct matcher *matcher, struct rule *rule, enum rule_effect effect, struct error *error) {
    AUTO_FREE char *text = memory_format("%s", rule->url);
    struct url url;
    struct slice host_key;
    const char *problem = parse_rule_url(text, &url, &host_key);
    if (problem)
        return fail(error, "%s", problem);
    if (url.origin.host.is_address)
        vector_push(&matcher->arena, &rule->addresses, ((struct range){url.origin.host.address, 128}));
    if (url.origin.scheme == SCHEME_HTTP && rule->credential && !rule->addresses.count)
        return fail(error, "over http:// a secret goes only to the rule's own `addresses`; use https://, "
                           "or list them, as in `addresses: [127.0.0.1]`");
    struct host_pattern *pattern = add_host_pattern(matcher, host_key);
    struct site *site = add_site(matcher, pattern, &url.origin);
    if (effect == RULE_ALLOW)
        note_allow_rule(matcher, pattern, site, rule);
    return add_readings(matcher, site, rule, effect, url.path, error);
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
    bool takes_alternates;
    const struct rule *best;
    size_t best_rank;
    const struct rule *with_other_methods;
};

/* Deeper wins. At equal depth the first found wins, and named segments are tried before "*". */
static void search_tree(struct search *search, const struct branch *branch, struct slice segments,
                        size_t depth) {
    vector_each (entry, &branch->entries) {
        size_t rank = 2 * depth + (entry->is_alternate ? 1 : 2);
        if (entry->is_alternate && !search->takes_alternates)
            continue;
        if (!rule_has_method(entry->rule, search->method)) {
            search->with_other_methods = entry->rule;
        } else if (rank > search->best_rank) {
            search->best = entry->rule;
            search->best_rank = rank;
        }
    }
    if (!segments.length)
        return;
    struct slice segment = slice_take_until(&segments, 0);
    const struct branch *named =
        branch->has_named_children ? table_get(&search->matcher->children, branch, segment) : NULL;
    if (named)
        search_tree(search, named, segments, depth + 1);
    if (branch->any)
        search_tree(search, branch->any, segments, depth + 1);
}

static void search_sites(struct search *search, const struct patterns *patterns, const struct origin *origin,
                         enum rule_effect effect, struct slice segments) {
    for (size_t i = 0; i < patterns->count && !search->best; i++) {
        const struct site *site = find_site(patterns->items[i], origin);
        if (site)
            search_tree(search, &site->trees[effect], segments, 0);
    }
}

static struct verdict judge_reading(const struct matcher *matcher, const struct patterns *patterns,
                                    struct slice method, const struct url *url, unsigned reading,
                                    char *scratch) {
    struct slice segments = reading_apply(url->path, reading, scratch);
    if (reading_has_dot_segment(segments))
        return (struct verdict){REASON_DOT_SEGMENT};
    struct search allow = {.matcher = matcher, .method = method, .takes_alternates = reading != 0};
    struct search deny = allow;
    search_sites(&allow, patterns, &url->origin, RULE_ALLOW, segments);
    search_sites(&deny, patterns, &url->origin, RULE_DENY, make_lower(segments, scratch));
    if (deny.best)
        return (struct verdict){REASON_DENY_RULE, deny.best};
    if (allow.best)
        return (struct verdict){REASON_NONE, allow.best};
    return (struct verdict){allow.with_other_methods ? REASON_METHOD : REASON_NO_RULE,
                            allow.with_other_methods};
}

struct verdict matcher_judge(const struct matcher *matcher, struct slice method, const struct url *url) {
    /* TRACE and its IIS twin echo the request, credential and all. CONNECT would end the judging. */
    if (slice_equals(method, SLICE("TRACE")) || slice_equals(method, SLICE("TRACK")) ||
        slice_equals(method, SLICE("CONNECT")))
        return (struct verdict){REASON_TRACE};
    char scratch[URL_LIMIT];
    struct patterns patterns;
    find_patterns(matcher, &url->origin.host, &patterns);
    struct verdict literal = judge_reading(matcher, &patterns, method, url, 0, scratch);
    if (literal.reason)
        return literal;

    unsigned habits = reading_habits(url->path, scratch);
    for (unsigned reading = 0; (reading = reading_next(reading, habits));) {
        struct verdict other = judge_reading(matcher, &patterns, method, url, reading, scratch);
        if (other.reason == REASON_DOT_SEGMENT || other.reason == REASON_DENY_RULE)
            return other;
        if (other.reason || other.rule->credential != literal.rule->credential)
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

struct verdict matcher_judge_origin(const struct matcher *matcher, const struct origin *origin) {
    struct patterns patterns;
    find_patterns(matcher, &origin->host, &patterns);
    return judge_site(&patterns, origin);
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
    return refusal;
}

bool matcher_uses_port(const struct matcher *matcher, uint16_t port) {
    return matcher->ports[port / 8] & 1 << port % 8;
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
