/* A preset's `withholds` and `withheld_fields`: what of its service could hand out a credential. */
#include "conf/judging/rule_url.h"
#include "conf/presets/file.h"

struct group {
    string_vector under;
    string_vector paths;
    string_vector writes;
    enum preset_access access;
    const char *mirror_has;
    bool has_slashes_in_ids;
};

struct withholding {
    const struct draft *user;
    const char *mirror;
};

static const struct key group_keys[] = {
    {"under", read_texts, offsetof(struct group, under)},
    {"paths", read_texts, offsetof(struct group, paths)},
    {"writes", read_texts, offsetof(struct group, writes)},
    {"access", read_access, offsetof(struct group, access)},
    {"mirror_has", read_text, offsetof(struct group, mirror_has)},
    {"slashes_in_ids", read_boolean, offsetof(struct group, has_slashes_in_ids)},
    {0},
};

static bool withhold(struct loader *loader, const struct rule *model, const char *base,
                     const string_vector *paths) {
    vector_each (path, paths) {
        struct rule *rule = arena_new(loader->arena, sizeof *rule);
        *rule = *model;
        rule->url = arena_format(loader->arena, "%s/%s", base, *path);
        struct rule_url parsed;
        const char *problem = rule_url_parse(&loader->scratch, rule, RULE_WITHHOLD, &parsed);
        if (problem)
            return fail_at(loader->error, &rule->place, "%s", problem);
        if (!matcher_add(loader->profile->matcher, rule, &parsed, RULE_WITHHOLD, loader->error))
            return false;
    }
    return true;
}

static bool read_group(struct loader *loader, const struct node *node, void *slot) {
    static const char *writing[] = {"POST", "PUT", "PATCH"};
    const struct withholding *context = slot;
    struct group group = {0};
    if (!read_mapping(loader, node, "withholds", group_keys, &group))
        return false;
    if ((group.access && group.access != context->user->access) ||
        (group.mirror_has && !strstr(context->mirror, group.mirror_has)))
        return true;
    struct rule any = {.place = context->user->rule.place,
                       .is_from_preset = true,
                       .has_slashes_in_ids = group.has_slashes_in_ids};
    struct rule write = any;
    write.methods = (string_vector){writing, COUNT_OF(writing)};
    vector_each (under, &group.under) {
        const char *base = preset_fill(&loader->scratch, *under, "{mirror}", context->mirror);
        if (!withhold(loader, &any, base, &group.paths) || !withhold(loader, &write, base, &group.writes))
            return false;
    }
    return true;
}

bool preset_withhold_paths(struct loader *loader, const struct preset *preset, const struct draft *user,
                           const char *mirror) {
    const struct node *groups = preset->withholds;
    if (groups && groups->kind == NODE_TEXT) {
        struct preset *other = NULL;
        if (!preset_find(loader, groups, &other))
            return false;
        groups = other->withholds;
    }
    return !groups || read_each(loader, groups, read_group, &(struct withholding){user, mirror});
}

static bool is_listed(const string_vector *names, const char *name) {
    vector_each (listed, names)
        if (strcmp(*listed, name) == 0)
            return true;
    return false;
}

const struct body_rules *preset_graphql(struct loader *loader, const struct preset *preset,
                                        const struct draft *user) {
    static const char *all[] = {"*"};
    struct body_rules *rules = arena_new(loader->arena, sizeof *rules);
    if (user->bodies[BODY_GRAPHQL])
        *rules = *user->bodies[BODY_GRAPHQL];
    else if (user->access == ACCESS_READ)
        *rules = (struct body_rules){BODY_GRAPHQL, "graphql {}"};
    else
        *rules = (struct body_rules){BODY_GRAPHQL, "graphql {\"mutations\":\"*\"}", {all, 1}};
    rules->text = arena_format(loader->arena, "%s, less what the preset withholds", rules->text);
    vector_each (field, &preset->withheld_fields)
        if (!is_listed(&rules->fields, *field) && !is_listed(&rules->names, *field))
            vector_push(loader->arena, &rules->withheld, *field);
    return rules;
}
