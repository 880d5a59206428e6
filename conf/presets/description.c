#include "conf/presets/description.h"

#include "conf/loading/written_rule.h"
#include "conf/presets/file.h"
#include "conf/presets/withholds.h"

#include <assert.h>

static void describe_keys(struct arena *arena, const struct preset *preset,
                          struct preset_description *description) {
    vector_each (key, &preset->keys) {
        if (!key->variables.count)
            continue;
        struct described_key described = {.variables = key->variables};
        for (size_t i = 0; i < PART_COUNT; i++) {
            const struct preset_key *part = key->parts[i];
            if (part)
                vector_push(arena, part->placeholder ? &described.also_needs : &described.also_takes,
                            part->variables.items[0]);
        }
        vector_push(arena, &description->keys, described);
    }
}

static void add_host(struct arena *arena, const char *url, string_vector *hosts) {
    struct slice rest = slice_of(url);
    if (!slice_take_prefix(&rest, SLICE("https://")))
        slice_take_prefix(&rest, SLICE("http://"));
    struct slice host = slice_take_until(&rest, '/');
    vector_each (known, hosts)
        if (slice_equals(host, slice_of(*known)))
            return;
    vector_push(arena, hosts, arena_copy(arena, host.data, host.length));
}

static bool describe_rule(struct loader *loader, const struct node *node, void *slot) {
    struct preset_description *description = slot;
    struct written_rule written = {0};
    if (!written_rule_read(loader, node, RULE_ALLOW, &written))
        return false;
    if (written.repos && strcmp(written.repos->text, "some") == 0)
        return true;
    const char *url = arena_format(loader->arena, "%s", written.url->text);
    if (strstr(url, "{repo}.git")) /* with "*" for the name, the rule for "{repo}" covers it */
        return true;
    struct described_rule rule = {
        .url = preset_substitute(loader->arena, url, "{repo}", "*/*"),
        .methods = written.rule.methods,
        .has_key = written.has_auth && description->keys.count,
    };
    vector_push(loader->arena, &description->rules, rule);
    add_host(loader->arena, rule.url, &description->hosts);
    return true;
}

static bool describe_own_rules(struct loader *loader, const struct preset_key *key,
                               struct preset_description *description) {
    struct preset_description own = {.keys = description->keys};
    bool is_read = read_each(loader, key->allow, describe_rule, &own);
    vector_each (rule, &own.rules)
        vector_push(loader->arena, &description->login_rules, *rule);
    return is_read;
}

static void add_withheld(struct arena *arena, const struct withheld_group *group, const string_vector *paths,
                         string_vector methods, struct preset_description *description) {
    vector_each (base, &group->under)
        vector_each (path, paths) {
            struct described_rule rule = {.url = arena_format(arena, "%s/%s", *base, *path),
                                          .methods = methods,
                                          .mirror_has = group->mirror_has};
            vector_push(arena, &description->withheld, rule);
        }
}

static bool describe_withheld(struct loader *loader, const struct preset *preset,
                              struct preset_description *description) {
    withheld_group_vector groups = {0};
    if (!preset_read_withheld(loader, preset, &groups))
        return false;
    vector_each (group, &groups) {
        if (group->access) /* only a narrowed preset withholds these */
            continue;
        add_withheld(loader->arena, group, &group->paths, (string_vector){0}, description);
        add_withheld(loader->arena, group, &group->writes, withheld_write_methods, description);
    }
    return true;
}

static void describe_narrowing(struct arena *arena, const struct preset *preset, string_vector *examples) {
    if (preset->keys.count)
        vector_push(arena, examples, "access: read");
    if (preset_rules_mention(preset, "repos"))
        vector_push(arena, examples, "repos: [acme/site, team/*]");
    if (preset_rules_mention(preset, "git"))
        vector_push(arena, examples, "access: read, git: { push: [refs/heads/agent/*] }");
    if (preset_rules_mention(preset, "graphql"))
        vector_push(arena, examples, "access: read, graphql: { mutations: [\"create*\"] }");
    vector_push(arena, examples, "methods: [GET]");
    vector_push(arena, examples, "rate: 100/m, concurrent: 4");
}

struct preset_description preset_describe(struct arena *arena, const struct preset_file *file) {
    struct loader loader = {.arena = arena, .error = &(struct error){""}};
    struct preset *preset = NULL;
    bool is_read = preset_load(&loader, file, &preset);
    assert(is_read); /* the files are built in, and the tests load each */
    struct preset_description description = {
        .name = preset->name,
        .about = preset->about,
        .is_public = preset->is_public,
        .mirror_tool = preset->mirrors,
        .with_image = preset->with_image,
        .each = preset->each,
        .withheld_fields = preset->withheld_fields,
        .has_aws_limits = preset_signs_for_aws(preset),
    };
    describe_keys(arena, preset, &description);
    describe_narrowing(arena, preset, &description.narrowing);
    is_read = read_each(&loader, preset->allow, describe_rule, &description) &&
              describe_withheld(&loader, preset, &description);
    vector_each (key, &preset->keys)
        is_read = is_read && (!key->allow || describe_own_rules(&loader, key, &description));
    assert(is_read);
    loader_free(&loader);
    return description;
}
