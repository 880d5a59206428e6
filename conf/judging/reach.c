#include "conf/judging/reach.h"

#include "conf/judging/reading.h"
#include "conf/judging/rule_url.h"

const char *const known_methods[] = {"GET",     "HEAD",  "POST",    "PUT",   "PATCH",    "DELETE",
                                     "OPTIONS", "TRACE", "CONNECT", "QUERY", "PROPFIND", "PROPPATCH",
                                     "MKCOL",   "COPY",  "MOVE",    "LOCK",  "UNLOCK",   "REPORT",
                                     "SEARCH",  "PURGE", NULL};

/* A segment of the allow rules' paths, in lower case. Its sets have a bit for each known method, and one for
 * all others. */
struct step {
    VECTOR(struct step *) children;
    uint32_t ending;
    uint32_t below; /* with those that end here */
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
static const unsigned readings[] = {0, READING_SPLIT_ENCODED_SLASH | READING_MERGE_SLASHES};

static struct slice segments_of(struct arena *arena, struct slice path, unsigned reading) {
    char *text = arena_new(arena, path.length + 1);
    struct slice segments = reading_apply(path, reading, text);
    for (size_t i = 0; i < segments.length; i++)
        text[i] = ascii_lower(text[i]);
    return segments;
}

static struct step *add_step(struct reach_index *index, const void *scope, struct slice key,
                             struct step *parent) {
    struct step *step = table_get(&index->table, scope, key);
    if (!step) {
        table_put(&index->table, scope, key, step = arena_new(index->arena, sizeof *step));
        if (parent)
            vector_push(index->arena, &parent->children, step);
    }
    return step;
}

static struct slice site_key(struct arena *arena, enum scheme scheme, uint16_t port) {
    return slice_of(arena_format(arena, "%d %u", scheme, port));
}

static void add_under(struct reach_index *index, const struct profile *profile, const char *name,
                      const struct rule *rule, const struct url *url) {
    struct step *host = add_step(index, profile, slice_of(name), NULL);
    struct step *site =
        add_step(index, host, site_key(index->arena, url->origin.scheme, url->origin.port), NULL);
    for (size_t i = 0; i < COUNT_OF(readings); i++) {
        struct step *step = site;
        for (struct slice rest = segments_of(index->arena, url->path, readings[i]); rest.length;) {
            step->below |= methods_of(rule);
            step = add_step(index, step, slice_take_until(&rest, 0), step);
        }
        step->below |= methods_of(rule);
        step->ending |= methods_of(rule);
    }
}

/* "*.a.test" is under ".a.test". Each host is also under "*" and each domain above it, for wildcards that
 * deny. */
void reach_add(struct reach_index *index, const struct profile *profile, const struct rule *allow) {
    struct rule_url parsed;
    rule_url_parse(index->arena, allow, RULE_ALLOW, &parsed);
    const char *name = parsed.url.origin.host.name;
    add_under(index, profile, name + parsed.is_wildcard, allow, &parsed.url);
    while ((name = strchr(name + 1, '.')))
        add_under(index, profile, arena_format(index->arena, "*%s", name), allow, &parsed.url);
}

/* The methods that are allowed somewhere on the path. */
static uint32_t methods_on(const struct table *table, const struct step *step, struct slice segments) {
    if (!step || !segments.length)
        return step ? step->below : 0;
    struct slice segment = slice_take_until(&segments, 0);
    uint32_t set = step->ending;
    if (!slice_equals(segment, SLICE("*")))
        return set | methods_on(table, table_get(table, step, segment), segments) |
               methods_on(table, table_get(table, step, SLICE("*")), segments);
    vector_each (child, &step->children)
        if (set != step->below)
            set |= methods_on(table, *child, segments);
    return set;
}

static enum reach reach_under(struct reach_index *index, const struct profile *profile, const char *name,
                              const struct rule *rule, const struct url *url) {
    const struct step *host = table_get(&index->table, profile, slice_of(name));
    enum reach reach = host ? REACH_HOST : REACH_NOTHING;
    for (enum scheme scheme = SCHEME_HTTP; host && scheme <= SCHEME_TCP; scheme++) {
        const struct step *site =
            table_get(&index->table, host, site_key(index->arena, scheme, url->origin.port));
        if (!site ||
            (scheme != url->origin.scheme && scheme != SCHEME_TCP && url->origin.scheme != SCHEME_TCP))
            continue;
        uint32_t set = 0;
        for (size_t i = 0; i < COUNT_OF(readings); i++)
            set |= methods_on(&index->table, site, segments_of(index->arena, url->path, readings[i]));
        enum reach found = set & methods_of(rule) ? REACH_REQUEST : set ? REACH_PATH : REACH_ORIGIN;
        reach = found > reach ? found : reach;
    }
    return reach;
}

enum reach reach_of(struct reach_index *index, const struct profile *profile, const struct rule *deny) {
    struct rule_url parsed;
    rule_url_parse(index->arena, deny, RULE_DENY, &parsed);
    char *name = parsed.url.origin.host.name;
    if (parsed.is_wildcard)
        name[0] = '*';
    enum reach reach = REACH_NOTHING;
    for (const char *suffix = name; suffix; suffix = strchr(suffix + 1, '.')) {
        enum reach found = reach_under(index, profile, suffix, deny, &parsed.url);
        reach = found > reach ? found : reach;
    }
    return reach;
}
