#include "conf/presets/withholds.h"

#include "conf/judging/matcher_index.h"
#include "conf/judging/rule_url.h"
#include "conf/loading/values.h"

const string_vector withheld_write_methods = {(const char *[]){"POST", "PUT", "PATCH"}, 3};

static const struct key group_keys[] = {
    {"under", read_texts, offsetof(struct withheld_group, under)},
    {"paths", read_texts, offsetof(struct withheld_group, paths)},
    {"writes", read_texts, offsetof(struct withheld_group, writes)},
    {"access", read_access, offsetof(struct withheld_group, access)},
    {"mirror_has", read_text, offsetof(struct withheld_group, mirror_has)},
    {"slashes_in_ids", read_boolean, offsetof(struct withheld_group, has_slashes_in_ids)},
    {0},
};

static bool withhold(struct loader *loader, const struct rule *prototype, const char *base,
                     const string_vector *paths) {
    vector_each (path, paths) {
        struct rule *rule = arena_new(loader->arena, sizeof *rule);
        *rule = *prototype;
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
    struct withheld_group group = {0};
    if (!read_mapping(loader, node, "withholds", group_keys, &group))
        return false;
    vector_push(&loader->scratch, (withheld_group_vector *)slot, group);
    return true;
}

bool preset_read_withheld(struct loader *loader, const struct preset *preset, withheld_group_vector *groups) {
    const struct node *node = preset->withholds;
    if (node && node->kind == NODE_TEXT) {
        struct preset *other = NULL;
        if (!preset_find(loader, node, &other))
            return false;
        node = other->withholds;
    }
    return !node || read_each(loader, node, read_group, groups);
}

bool preset_withhold_paths(struct loader *loader, const struct preset *preset,
                           const struct written_rule *policy_rule, const char *mirror) {
    withheld_group_vector groups = {0};
    if (!preset_read_withheld(loader, preset, &groups))
        return false;
    vector_each (group, &groups) {
        if ((group->access && group->access != policy_rule->access) ||
            (group->mirror_has && !strstr(mirror, group->mirror_has)))
            continue;
        struct rule any = {.place = policy_rule->rule.place,
                           .layer = loader->layer.kind,
                           .is_from_preset = true,
                           .has_slashes_in_ids = group->has_slashes_in_ids};
        struct rule write = any;
        write.methods = withheld_write_methods;
        vector_each (under, &group->under) {
            const char *base = preset_substitute(&loader->scratch, *under, "{mirror}", mirror);
            if (!withhold(loader, &any, base, &group->paths) ||
                !withhold(loader, &write, base, &group->writes))
                return false;
        }
    }
    return true;
}

const struct body_rules *preset_graphql(struct loader *loader, const struct preset *preset,
                                        const struct written_rule *policy_rule) {
    static const char *all[] = {"*"};
    struct body_rules *rules = arena_new(loader->arena, sizeof *rules);
    if (policy_rule->bodies[BODY_GRAPHQL])
        *rules = *policy_rule->bodies[BODY_GRAPHQL];
    else if (policy_rule->access == ACCESS_READ)
        *rules = (struct body_rules){.kind = BODY_GRAPHQL, .text = "graphql {}"};
    else
        *rules = (struct body_rules){
            .kind = BODY_GRAPHQL, .text = "graphql {\"mutations\":\"*\"}", .names = {all, 1}};
    rules->text = arena_format(loader->arena, "%s, less what the preset withholds", rules->text);
    vector_each (field, &preset->withheld_fields)
        if (!strings_have(&rules->fields, *field) && !strings_have(&rules->names, *field))
            vector_push(loader->arena, &rules->withheld, *field);
    return rules;
}
