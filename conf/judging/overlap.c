#include "conf/judging/overlap.h"

#include "conf/judging/normalization.h"
#include "conf/judging/rule_url.h"

const char *const known_methods[] = {"GET",     "HEAD",  "POST",    "PUT",   "PATCH",    "DELETE",
                                     "OPTIONS", "TRACE", "CONNECT", "QUERY", "PROPFIND", "PROPPATCH",
                                     "MKCOL",   "COPY",  "MOVE",    "LOCK",  "UNLOCK",   "REPORT",
                                     "SEARCH",  "PURGE", NULL};

/* A node in the tree of the allow rules' paths, which are in lower case. A set of methods has a bit for each
 * known method, and one for all others. */
struct path_node {
    VECTOR(struct path_node *) children;
    uint32_t ending; /* the methods of the rules whose paths end here */
    uint32_t below;  /* the methods of the rules whose paths end here or below */
};

static size_t index_of(const char *method) {
    size_t index = 0;
    while (known_methods[index] && strcmp(known_methods[index], method) != 0)
        index++;
    return index;
}

bool method_is_known(const char *method) {
    return known_methods[index_of(method)] != NULL;
}

static uint32_t methods_of(const struct rule *rule) {
    uint32_t set = rule->methods.count ? 0 : UINT32_MAX;
    vector_each (method, &rule->methods)
        set |= UINT32_C(1) << index_of(*method);
    return set;
}

/* A rule's path is taken both ways, since "a%2Fb" can be one segment or two. */
static const unsigned normalizations[] = {0, NORMALIZE_SPLIT_ENCODED_SLASH | NORMALIZE_MERGE_SLASHES};

static struct slice segments_of(struct arena *arena, struct slice path, unsigned steps) {
    char *text = arena_new(arena, path.length + 1);
    return segments_to_lower(normalization_apply(path, steps, text), text);
}

static struct path_node *add_node(struct overlap_index *index, const void *scope, struct slice key,
                                  struct path_node *parent) {
    struct path_node *node = table_get(&index->table, scope, key);
    if (!node) {
        table_put(&index->table, scope, key, node = arena_new(index->arena, sizeof *node));
        if (parent)
            vector_push(index->arena, &parent->children, node);
    }
    return node;
}

static struct slice site_key(struct arena *arena, enum scheme scheme, uint16_t port) {
    return slice_of(arena_format(arena, "%d %u", scheme, port));
}

static void add_for_host(struct overlap_index *index, const struct profile *profile, const char *name,
                         const struct rule *rule, const struct url *url) {
    struct path_node *host = add_node(index, profile, slice_of(name), NULL);
    struct path_node *site =
        add_node(index, host, site_key(index->arena, url->origin.scheme, url->origin.port), NULL);
    for (size_t i = 0; i < COUNT_OF(normalizations); i++) {
        struct path_node *node = site;
        for (struct slice rest = segments_of(index->arena, url->path, normalizations[i]); rest.length;) {
            node->below |= methods_of(rule);
            node = add_node(index, node, slice_take_until(&rest, 0), node);
        }
        node->below |= methods_of(rule);
        node->ending |= methods_of(rule);
    }
}

/* The key of "*.a.test" is ".a.test". A host such as "b.a.test" is also filed under "*.a.test" and "*.test",
 * where a deny rule with a wildcard looks for it. */
void overlap_index_add(struct overlap_index *index, const struct profile *profile, const struct rule *allow) {
    struct rule_url parsed;
    rule_url_parse(index->arena, allow, RULE_ALLOW, &parsed);
    const char *name = parsed.url.origin.host.name;
    add_for_host(index, profile, name + parsed.is_wildcard, allow, &parsed.url);
    while ((name = strchr(name + 1, '.')))
        add_for_host(index, profile, arena_format(index->arena, "*%s", name), allow, &parsed.url);
}

/* The methods that are allowed somewhere on the path. */
static uint32_t methods_on(const struct table *table, const struct path_node *node, struct slice segments) {
    if (!node || !segments.length)
        return node ? node->below : 0;
    struct slice segment = slice_take_until(&segments, 0);
    uint32_t set = node->ending;
    if (!slice_equals(segment, SLICE("*")))
        return set | methods_on(table, table_get(table, node, segment), segments) |
               methods_on(table, table_get(table, node, SLICE("*")), segments);
    vector_each (child, &node->children)
        if (set != node->below)
            set |= methods_on(table, *child, segments);
    return set;
}

static enum overlap overlap_on_host(struct overlap_index *index, const struct profile *profile,
                                    const char *name, const struct rule *rule, const struct url *url) {
    const struct path_node *host = table_get(&index->table, profile, slice_of(name));
    enum overlap overlap = host ? OVERLAP_HOST : OVERLAP_NOTHING;
    for (enum scheme scheme = SCHEME_HTTP; host && scheme <= SCHEME_TCP; scheme++) {
        const struct path_node *site =
            table_get(&index->table, host, site_key(index->arena, scheme, url->origin.port));
        if (!site ||
            (scheme != url->origin.scheme && scheme != SCHEME_TCP && url->origin.scheme != SCHEME_TCP))
            continue;
        uint32_t set = 0;
        for (size_t i = 0; i < COUNT_OF(normalizations); i++)
            set |= methods_on(&index->table, site, segments_of(index->arena, url->path, normalizations[i]));
        enum overlap found = set & methods_of(rule) ? OVERLAP_REQUEST : set ? OVERLAP_PATH : OVERLAP_ORIGIN;
        overlap = found > overlap ? found : overlap;
    }
    return overlap;
}

enum overlap overlap_of(struct overlap_index *index, const struct profile *profile, const struct rule *deny) {
    struct rule_url parsed;
    rule_url_parse(index->arena, deny, RULE_DENY, &parsed);
    char *name = parsed.url.origin.host.name;
    if (parsed.is_wildcard)
        name[0] = '*';
    enum overlap overlap = OVERLAP_NOTHING;
    for (const char *suffix = name; suffix; suffix = strchr(suffix + 1, '.')) {
        enum overlap found = overlap_on_host(index, profile, suffix, deny, &parsed.url);
        overlap = found > overlap ? found : overlap;
    }
    return overlap;
}
