#include "conf/judging/matcher.h"

#include "conf/judging/matcher_index.h"
#include "conf/judging/normalization.h"
#include "conf/judging/scope.h"

enum {
    STEM_LIMIT = 64 /* no withheld segment is longer */
};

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
    unsigned steps;
    bool takes_presets_only;
    bool ignores_suffixes;
    unsigned ignored_layers; /* a bit for each */
    const struct rule *best;
    size_t best_pattern; /* the index of its host pattern */
    size_t best_rank;
    size_t best_named_depth; /* the depth of the last segment of `best` that is not "*" */
    const struct rule *with_other_methods;
};

static bool is_passed_over(const struct search *search, const struct entry *entry) {
    return (entry->is_alternate && !search->steps) || (search->ignored_layers & 1U << entry->rule->layer) ||
           (search->takes_presets_only && !entry->rule->is_from_preset) ||
           (entry->rule->has_slashes_in_ids && (search->steps & NORMALIZE_SPLIT_ENCODED_SLASH));
}

/* The rule with the longest path wins. Of equally long ones the first found wins, and named segments are
 * tried before "*". */
static void search_tree(struct search *search, const struct branch *branch, struct slice segments,
                        size_t depth, size_t named_depth) {
    const struct rule *best_before = search->best;
    vector_each (entry, &branch->entries) {
        size_t rank = 2 * depth + (entry->is_alternate ? 1 : 2);
        if (is_passed_over(search, entry))
            continue;
        if (!rule_has_method(entry->rule, search->method)) {
            search->with_other_methods = entry->rule;
        } else if (rank > search->best_rank || (rank == search->best_rank && search->best != best_before &&
                                                rule_outranks(entry->rule, search->best))) {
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
    for (size_t i = 1; search->ignores_suffixes && i < segment.length && i <= STEM_LIMIT; i++)
        if ((segment.data[i] == '.' || segment.data[i] == ':') &&
            (named = table_get(children, branch, slice_first(segment, i))))
            search_tree(search, named, segments, depth + 1, depth + 1);
    if (branch->any)
        search_tree(search, branch->any, segments, depth + 1, named_depth);
}

static void search_sites(struct search *search, const struct patterns *patterns, const struct origin *origin,
                         size_t tree, struct slice segments) {
    for (size_t i = 0; i < patterns->count && !search->best; i++) {
        const struct site *site = host_pattern_find_site(patterns->items[i], origin);
        search->best_pattern = i;
        if (site)
            search_tree(search, &site->trees[tree], segments, 0, 0);
    }
}

/* A question must not offer what a deny rule forbids under another scheme or port. */
static void search_every_deny_rule(struct search *search, const struct patterns *patterns,
                                   struct slice segments) {
    for (size_t i = 0; i < patterns->count; i++)
        vector_each (site, &patterns->items[i]->sites)
            search_tree(search, &(*site)->trees[RULE_DENY], segments, 0, 0);
}

static bool asks_about_unlisted(const struct matcher *matcher) {
    return matcher->open_rule && matcher->open_rule->asks;
}

/* The rule for what no other matches, or NULL. */
static const struct rule *open_rule_for(const struct matcher *matcher, const struct origin *origin) {
    return asks_about_unlisted(matcher) && !scope_may_be_asked(origin) ? NULL : matcher->open_rule;
}

static struct verdict apply_answers(const struct matcher *matcher, struct verdict verdict,
                                    struct slice method, const struct url *url) {
    if (!matcher->answered_rule || !verdict_is_unlisted(verdict))
        return verdict;
    AUTO_BUFFER struct buffer wide = {0};
    AUTO_BUFFER struct buffer narrow = {0};
    scope_append_origin(url, &wide);
    scope_append_request(method, url, &narrow);
    if (table_get(&matcher->answers, NULL, buffer_slice(&wide)) ||
        table_get(&matcher->answers, NULL, buffer_slice(&narrow)))
        verdict.rule = matcher->answered_rule;
    return verdict;
}

/* An allow rule lifts the refusal if it names the withheld path or one below it. Of a preset's own rules,
 * only one that inspects GraphQL does, so other spellings of that path stay withheld. A project lifts
 * nothing, and an agent only what its own presets withhold. */
static bool lifts(const struct search *allow, const struct search *withheld) {
    const struct rule *rule = allow->best;
    return allow->best_named_depth >= withheld->best_named_depth &&
           (!layer_is_added(rule->layer) ||
            (rule->layer == LAYER_AGENT && withheld->best->layer == LAYER_AGENT)) &&
           (!rule->is_from_preset || (rule->body && rule->body->kind == BODY_GRAPHQL));
}

/* A rule that reads bodies keeps its path closed to the methods that it does not have. */
static bool leaves_open(const struct search *allow) {
    return !allow->best && !(allow->with_other_methods && allow->with_other_methods->body);
}

/* A server that ignores letter case would let a wider rule go round one that reads bodies or asks. For a rule
 * that asks, so would a server that reads "deploy.json" as "deploy". Returns that rule, or NULL. `best` is
 * the allow rule that matches, if any. */
static const struct rule *find_evaded(const struct search *blank, const struct patterns *patterns,
                                      const struct origin *origin, struct slice lower_segments,
                                      const struct rule *best, bool is_unlisted) {
    if (blank->matcher->has_body_rules && (is_unlisted || (best && !best->body))) {
        struct search folded = *blank;
        search_sites(&folded, patterns, origin, RULE_ALLOW, lower_segments);
        if (folded.best && folded.best->body)
            return folded.best;
    }
    if (!blank->matcher->has_folded_trees)
        return NULL;
    struct search folded = *blank;
    folded.ignores_suffixes = true;
    search_sites(&folded, patterns, origin, TREE_FOLDED, lower_segments);
    return folded.best && rule_may_ask(folded.best) && !(best && rule_asks_as_much(best, folded.best))
               ? folded.best
               : NULL;
}

/* A layer's own rules could hide an earlier layer's from find_evaded(), so those are also searched alone. */
static const struct rule *find_evaded_in_layers(const struct search *blank, const struct patterns *patterns,
                                                const struct origin *origin, struct slice lower_segments,
                                                const struct search *allow, bool is_unlisted) {
    struct search search = *blank;
    search.ignored_layers = allow->ignored_layers;
    const struct rule *evaded =
        find_evaded(&search, patterns, origin, lower_segments, allow->best, is_unlisted);
    enum layer_kind last =
        allow->best && layer_is_added(allow->best->layer) ? allow->best->layer : LAYER_USER;
    for (enum layer_kind layer = LAYER_USER; layer < last && !evaded; layer++) {
        search.ignored_layers = ~(1U << layer);
        evaded = find_evaded(&search, patterns, origin, lower_segments, NULL, true);
    }
    return evaded;
}

/* A layer's rule gives way to an earlier layer's that has a key or a limit, or that leaves the method out. */
static void defer_to_earlier_layers(struct search *allow, const struct search *blank,
                                    const struct patterns *patterns, const struct origin *origin,
                                    struct slice segments) {
    if (!allow->best || !layer_is_added(allow->best->layer))
        return;
    for (enum layer_kind layer = LAYER_USER; layer < allow->best->layer; layer++) {
        struct search earlier = *blank;
        earlier.ignored_layers = ~(1U << layer);
        search_sites(&earlier, patterns, origin, RULE_ALLOW, segments);
        if (earlier.best ? rule_binds_layers(earlier.best) : earlier.with_other_methods != NULL) {
            *allow = earlier;
            return;
        }
    }
}

/* Returns the quiet rule that matches, unless an allow rule is at least as specific. */
static const struct rule *find_quiet(const struct search *blank, const struct patterns *patterns,
                                     const struct origin *origin, struct slice lower_segments,
                                     const struct search *allow) {
    if (!blank->matcher->has_quiet_rules)
        return NULL;
    struct search quiet = *blank;
    search_sites(&quiet, patterns, origin, RULE_QUIET, lower_segments);
    bool is_outranked =
        allow->best && (allow->best_pattern == quiet.best_pattern ? allow->best_rank + 1 >= quiet.best_rank
                                                                  : allow->best_pattern < quiet.best_pattern);
    return is_outranked ? NULL : quiet.best;
}

/* `lifting` remembers, from one normalization to the next, a policy's rule that lifts a refusal and adds
 * nothing itself. A request that it matches gets the credential and limits of the preset's rule. */
static struct verdict judge_normalized(const struct matcher *matcher, const struct patterns *patterns,
                                       struct slice method, const struct url *url, unsigned steps,
                                       const struct rule **lifting, char *scratch) {
    struct slice segments = normalization_apply(url->path, steps, scratch);
    const struct search blank = {.matcher = matcher, .method = method, .steps = steps};
    struct search allow = blank;
    struct search deny = blank;
    struct search withheld = blank;
    withheld.ignores_suffixes = true;
    search_sites(&allow, patterns, &url->origin, RULE_ALLOW, segments);
    defer_to_earlier_layers(&allow, &blank, patterns, &url->origin, segments);
    search_sites(&deny, patterns, &url->origin, RULE_DENY, segments_to_lower(segments, scratch));
    const struct rule *open = leaves_open(&allow) ? open_rule_for(matcher, &url->origin) : NULL;
    bool is_unlisted = open && open->asks;
    if (is_unlisted && !deny.best)
        search_every_deny_rule(&deny, patterns, segments);
    if (deny.best)
        return (struct verdict){REASON_DENY_RULE, deny.best};
    const struct rule *quiet = find_quiet(&blank, patterns, &url->origin, segments, &allow);
    if (quiet)
        return (struct verdict){REASON_TELEMETRY, quiet};
    if (allow.best || is_unlisted)
        search_sites(&withheld, patterns, &url->origin, RULE_WITHHOLD, segments);
    if (withheld.best && (is_unlisted || !lifts(&allow, &withheld)))
        return (struct verdict){REASON_WITHHELD, withheld.best};
    if (withheld.best && rule_only_allows(allow.best))
        *lifting = allow.best;
    const struct rule *evaded = allow.best || open ? find_evaded_in_layers(&blank, patterns, &url->origin,
                                                                           segments, &allow, is_unlisted)
                                                   : NULL;
    if (evaded)
        return (struct verdict){REASON_AMBIGUOUS_PATH, evaded};
    if (allow.best && allow.best == *lifting) {
        struct search preset = blank;
        preset.takes_presets_only = true;
        search_sites(&preset, patterns, &url->origin, RULE_ALLOW,
                     normalization_apply(url->path, steps, scratch));
        allow.best = preset.best ? preset.best : allow.best;
    }
    if (allow.best || open)
        return (struct verdict){REASON_NONE, allow.best ? allow.best : open};
    return (struct verdict){allow.with_other_methods ? REASON_METHOD : REASON_NO_RULE,
                            allow.with_other_methods};
}

struct verdict matcher_judge(const struct matcher *matcher, struct slice method, const struct url *url) {
    /* TRACE and its IIS twin echo the request, credential and all. CONNECT would open a tunnel that nothing
     * judges. */
    if (slice_equals(method, SLICE("TRACE")) || slice_equals(method, SLICE("TRACK")) ||
        slice_equals(method, SLICE("CONNECT")))
        return (struct verdict){REASON_TRACE};
    char scratch[URL_LIMIT];
    unsigned relevant = normalization_relevant_steps(url->path, scratch);
    bool is_read = slice_equals(method, SLICE("GET")) || slice_equals(method, SLICE("HEAD"));
    if (((relevant & NORMALIZE_DROP_DOTS) && !is_read) || path_has_unsafe_dots(url->path, relevant, scratch))
        return (struct verdict){REASON_DOT_SEGMENT};
    struct patterns patterns;
    find_patterns(matcher, &url->origin.host, &patterns);
    const struct rule *lifting = NULL;
    struct verdict literal = judge_normalized(matcher, &patterns, method, url, 0, &lifting, scratch);
    if (literal.reason)
        return literal;

    for (unsigned steps = 0; (steps = normalization_next(steps, relevant));) {
        struct verdict other = judge_normalized(matcher, &patterns, method, url, steps, &lifting, scratch);
        if (other.reason == REASON_DENY_RULE || other.reason == REASON_WITHHELD ||
            other.reason == REASON_TELEMETRY)
            return other;
        if (other.reason || !rules_treat_alike(other.rule, literal.rule))
            return (struct verdict){REASON_AMBIGUOUS_PATH, literal.rule};
    }
    return apply_answers(matcher, literal, method, url);
}

static const struct rule *find_rule_for_all(const struct branch *tree) {
    vector_each (entry, &tree->entries)
        if (!entry->rule->methods.count)
            return entry->rule;
    return NULL;
}

static struct verdict judge_site(const struct patterns *patterns, const struct origin *origin) {
    struct verdict verdict = {REASON_NO_RULE};
    for (size_t i = 0; i < patterns->count; i++) {
        const struct site *site = host_pattern_find_site(patterns->items[i], origin);
        if (!site)
            continue;
        const struct rule *denying = find_rule_for_all(&site->trees[RULE_DENY]);
        const struct rule *quiet = find_rule_for_all(&site->trees[RULE_QUIET]);
        if (denying)
            return (struct verdict){REASON_DENY_RULE, denying};
        if (verdict.reason == REASON_NO_RULE && site->some_allow_rule)
            verdict = (struct verdict){REASON_NONE, site->some_allow_rule};
        else if (verdict.reason == REASON_NO_RULE && quiet)
            verdict = (struct verdict){REASON_TELEMETRY, quiet};
    }
    return verdict;
}

static struct verdict open_if_no_rule(const struct matcher *matcher, const struct origin *origin,
                                      struct verdict verdict) {
    const struct rule *open = verdict.reason == REASON_NO_RULE ? open_rule_for(matcher, origin) : NULL;
    return open ? (struct verdict){REASON_NONE, open} : verdict;
}

struct verdict matcher_judge_origin(const struct matcher *matcher, const struct origin *origin) {
    struct patterns patterns;
    find_patterns(matcher, &origin->host, &patterns);
    return open_if_no_rule(matcher, origin, judge_site(&patterns, origin));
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
            if (verdict.reason != REASON_NO_RULE && refusal.reason != REASON_DENY_RULE)
                refusal = verdict;
        }
    return open_if_no_rule(matcher, &(struct origin){SCHEME_HTTPS, 443, *host}, refusal);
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
    if (!closest || !site_is_tunnel(closest, closest->some_allow_rule))
        return (struct verdict){REASON_NO_RULE};
    return denying ? (struct verdict){REASON_DENY_RULE, denying}
                   : (struct verdict){REASON_NONE, closest->some_allow_rule};
}

struct verdict matcher_judge_unlisted_tunnel(const struct matcher *matcher, const struct origin *origin) {
    if (!asks_about_unlisted(matcher) || !scope_may_be_asked(origin) || origin->port == 80 ||
        origin->port == 443)
        return (struct verdict){REASON_NO_RULE};
    struct patterns patterns;
    find_patterns(matcher, &origin->host, &patterns);
    for (size_t i = 0; i < patterns.count; i++)
        vector_each (site, &patterns.items[i]->sites)
            if ((*site)->some_deny_rule || ((*site)->some_allow_rule && (*site)->port == origin->port))
                return (struct verdict){REASON_NO_RULE};
    struct verdict listed = judge_site(&patterns, &(struct origin){SCHEME_TCP, origin->port});
    if (listed.reason == REASON_TELEMETRY)
        return listed;
    return apply_answers(matcher, (struct verdict){REASON_NONE, matcher->open_rule}, SLICE("CONNECT"),
                         &(struct url){.origin = {SCHEME_TCP, origin->port, origin->host}});
}

bool matcher_lists_origin(const struct matcher *matcher, const struct origin *origin, bool needs_wildcard) {
    struct patterns patterns;
    find_patterns(matcher, &origin->host, &patterns);
    const struct host_pattern *exact = table_get(&matcher->hosts, NULL, host_name(&origin->host));
    for (size_t i = 0; i < patterns.count; i++) {
        const struct site *site = host_pattern_find_site(patterns.items[i], origin);
        if (site && site->some_allow_rule && !(needs_wildcard && patterns.items[i] == exact))
            return true;
    }
    return false;
}

bool matcher_denies_elsewhere(const struct matcher *matcher, const struct origin *origin) {
    struct patterns patterns;
    find_patterns(matcher, &origin->host, &patterns);
    for (size_t i = 0; i < patterns.count; i++)
        vector_each (site, &patterns.items[i]->sites)
            if ((*site)->some_deny_rule && *site != host_pattern_find_site(patterns.items[i], origin))
                return true;
    return false;
}

bool matcher_reads_bodies_at(const struct matcher *matcher, const struct origin *origin) {
    const struct host_pattern *pattern = table_get(&matcher->hosts, NULL, host_name(&origin->host));
    const struct site *site = pattern ? host_pattern_find_site(pattern, origin) : NULL;
    return site && site->has_body_rules;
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
    return (matcher->open_rule && !asks_about_unlisted(matcher)) || matcher->ports[port / 8] & 1 << port % 8;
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
