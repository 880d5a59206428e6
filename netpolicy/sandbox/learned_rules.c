/* Requests are grouped by origin and first segment. A group's rule has the path that they share, as far as
 * that is likely to stay the same; an origin with many groups gets one rule. */
#include "netpolicy/sandbox/learned_rules.h"

#include "base/url.h"
#include "conf/judging/matcher.h"

#include <stdlib.h>
#include <string.h>

enum {
    GROUP_LIMIT = 4,
    SEGMENT_LIMIT = 3,
    SEGMENT_LENGTH_LIMIT = 32,
};

struct group {
    struct slice path;
    string_vector methods;
};

struct learned_site {
    const char *origin;
    struct group whole;
    VECTOR(struct group) groups;
    bool is_scattered;
};

/* Numbers, hashes and versions of files change from run to run. An API's version does not. */
static bool is_lasting(struct slice segment) {
    size_t digits = 0;
    for (size_t i = 0; i < segment.length; i++)
        digits += ascii_is_digit(segment.data[i]);
    return slice_is_word(segment, "-_.@") && segment.length <= SEGMENT_LENGTH_LIMIT && digits <= 2 &&
           digits < segment.length;
}

/* The leading segments of `path` that are likely to stay the same and, unless `other` is NULL, that `other`
 * has too. */
static struct slice common_start(struct slice path, const struct slice *other) {
    struct slice rest = slice_skip(path, path.length > 0);
    struct slice other_rest = other ? slice_skip(*other, other->length > 0) : rest;
    size_t length = 0;
    for (size_t count = 0; count < SEGMENT_LIMIT; count++) {
        struct slice segment = slice_take_until(&rest, '/');
        if (!is_lasting(segment) || !slice_equals(segment, slice_take_until(&other_rest, '/')))
            break;
        length += 1 + segment.length;
    }
    return slice_first(path, length);
}

static void add_method(struct arena *arena, struct group *group, struct slice method) {
    vector_each (known, &group->methods)
        if (slice_equals(method, slice_of(*known)))
            return;
    vector_push(arena, &group->methods, arena_copy(arena, method.data, method.length));
}

static struct group *find_group(struct arena *arena, struct learned_site *site, struct slice path) {
    vector_each (group, &site->groups) {
        struct slice common = common_start(group->path, &path);
        if (common.length) {
            group->path = common;
            return group;
        }
    }
    site->is_scattered |= !path.length || site->groups.count == GROUP_LIMIT;
    if (site->is_scattered)
        return &site->whole;
    vector_push(arena, &site->groups,
                ((struct group){.path = {arena_copy(arena, path.data, path.length), path.length}}));
    return &site->groups.items[site->groups.count - 1];
}

void learned_rules_add(struct learned_rules *learned, struct slice method, struct slice text) {
    struct arena *arena = &learned->arena;
    AUTO_BUFFER struct buffer origin = {0};
    struct url url;
    if (!method_is_valid(method) || url_parse(text, &url))
        return;
    origin_append(&url.origin, &origin);
    struct learned_site *site = table_get(&learned->by_name, NULL, buffer_slice(&origin));
    if (!site) {
        site = arena_new(arena, sizeof *site);
        site->origin = arena_format(arena, "%s", buffer_string(&origin));
        table_put(&learned->by_name, NULL, buffer_slice(&origin), site);
        vector_push(arena, &learned->sites, site);
    }
    add_method(arena, &site->whole, method);
    add_method(arena, find_group(arena, site, common_start(url.path, NULL)), method);
}

static int compare_texts(const void *first, const void *second) {
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

static const char *format_rule(struct arena *arena, const struct learned_site *site, struct group *group) {
    AUTO_BUFFER struct buffer methods = {0};
    qsort(group->methods.items, group->methods.count, sizeof(char *), compare_texts);
    vector_each (method, &group->methods)
        buffer_append_format(&methods, "%s%s%s%s", buffer_length(&methods) ? ", " : "",
                             **method == '-' ? "\"" : "", *method, **method == '-' ? "\"" : "");
    return arena_format(arena, "  - { url: \"%s%.*s\", methods: [%s] }\n", site->origin,
                        SLICE_ARGS(group->path), buffer_string(&methods));
}

size_t learned_rules_write(struct learned_rules *learned, struct buffer *out) {
    struct arena *arena = &learned->arena;
    string_vector rules = {0};
    vector_each (site, &learned->sites)
        for (size_t i = 0; i < ((*site)->is_scattered ? 1 : (*site)->groups.count); i++)
            vector_push(arena, &rules,
                        format_rule(arena, *site,
                                    (*site)->is_scattered ? &(*site)->whole : &(*site)->groups.items[i]));
    if (rules.count)
        qsort(rules.items, rules.count, sizeof(char *), compare_texts);
    vector_each (rule, &rules)
        buffer_append(out, slice_of(*rule));
    return rules.count;
}

void learned_rules_free(struct learned_rules *learned) {
    table_free(&learned->by_name);
    arena_free(&learned->arena);
}
