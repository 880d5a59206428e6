#include "conf/project/grants.h"

#include "base/file.h"
#include "base/units.h"
#include "conf/load.h"
#include "conf/loading/document.h"
#include "conf/model/locations.h"

enum {
    PRESET_HOSTS_SHOWN = 12
};

struct description {
    struct arena *arena;
    grant_vector *grants;
    const char *folder; /* the project's */
    struct table seen;
};

static void add(struct description *description, enum grant_kind kind, const char *text) {
    if (table_add(&description->seen, NULL, slice_of(text), description))
        vector_push(description->arena, description->grants, ((struct grant){kind, text}));
}

#define SAY(description, kind, ...) add(description, kind, arena_format((description)->arena, __VA_ARGS__))

static const char *name_secret(struct arena *arena, const struct secret *secret) {
    struct slice name = slice_of(secret->name);
    if (slice_take_prefix(&name, SLICE("user:")))
        return arena_format(arena, "your policy's secret '%s'", name.data);
    if (slice_take_prefix(&name, SLICE("npmrc:")))
        return "the token in your .npmrc";
    if (slice_take_prefix(&name, SLICE("preset:")))
        return arena_format(arena, "your %s key", name.data);
    return arena_format(arena, "the value of $%s", strings_join(arena, &secret->variables, " or $"));
}

/* "" if the rule has none. */
static const char *name_keys(struct arena *arena, const struct rule *rule) {
    const struct secret *secrets[RULE_SECRET_LIMIT];
    string_vector names = {0};
    for (size_t i = 0, count = rule_list_secrets(rule, secrets); i < count; i++)
        vector_push(arena, &names, name_secret(arena, secrets[i]));
    return strings_join(arena, &names, " and ");
}

static const char *name_addresses(struct arena *arena, const struct rule *rule) {
    string_vector ranges = {0};
    vector_each (range, &rule->addresses)
        vector_push(arena, &ranges, arena_format(arena, "%s", range_format(range).text));
    return strings_join(arena, &ranges, ", ");
}

static void add_budget(struct arena *arena, string_vector *terms, const struct spending_limit *limit) {
    struct units_text period = period_format(limit->period);
    if (limit->most.tokens)
        vector_push(
            arena, terms,
            arena_format(arena, "at most %s tokens%s", tokens_format(limit->most.tokens).text, period.text));
    if (limit->most.usd)
        vector_push(arena, terms,
                    arena_format(arena, "at most %s%s", usd_format(limit->most.usd).text, period.text));
}

/* Adds what narrows the rule to `terms`, and returns them all in brackets, or "". */
static const char *name_terms(struct arena *arena, const struct rule *rule, string_vector terms) {
    const struct quota *quota = rule->quota ? rule->quota : &(struct quota){0};
    if (rule->asks)
        vector_push(arena, &terms, "you are asked each time");
    if (quota->count)
        vector_push(arena, &terms,
                    arena_format(arena, "%llu requests in %g s", (unsigned long long)quota->count,
                                 (double)quota->period_ms / 1000));
    if (quota->concurrent)
        vector_push(arena, &terms, arena_format(arena, "%u at once", quota->concurrent));
    add_budget(arena, &terms, &quota->budget);
    return terms.count ? arena_format(arena, " (%s)", strings_join(arena, &terms, "; ")) : "";
}

static const char *name_requests(struct arena *arena, const struct rule *rule) {
    string_vector terms = {0};
    if (rule->methods.count)
        vector_push(arena, &terms, strings_join(arena, &rule->methods, ", "));
    if (rule->body)
        vector_push(arena, &terms, rule->body->text);
    return arena_format(arena, "%s%s", rule->url, name_terms(arena, rule, terms));
}

static void describe_rule(struct description *description, const struct rule *rule) {
    struct arena *arena = description->arena;
    const char *keys = name_keys(arena, rule);
    const char *requests = name_requests(arena, rule);
    if (keys[0])
        SAY(description, GRANT_DANGEROUS, "send %s to %s", keys, requests);
    else if (rule->is_passthrough || strncasecmp(rule->url, "tcp:", strlen("tcp:")) == 0)
        SAY(description, GRANT_DANGEROUS, "open a tunnel, which the proxy cannot read, to %s", requests);
    else if (strstr(rule->url, "://*."))
        SAY(description, GRANT_DANGEROUS, "reach every host that matches %s", requests);
    else
        SAY(description, GRANT_ORDINARY, "reach %s", requests);
    if (rule->addresses.count)
        SAY(description, GRANT_DANGEROUS, "reach addresses that may be private or this machine's: %s, as %s",
            name_addresses(arena, rule), rule->url);
}

static const char *name_hosts(struct arena *arena, const rule_vector *rules, const char *keys) {
    AUTO_TABLE struct table seen = {0};
    string_vector hosts = {0};
    vector_each (rule, rules) {
        struct slice rest = slice_of(strstr((*rule)->url, "://") + strlen("://"));
        struct slice host = slice_take_until(&rest, '/');
        if (strcmp(name_keys(arena, *rule), keys) == 0 && table_add(&seen, NULL, host, &seen) &&
            hosts.count < PRESET_HOSTS_SHOWN)
            vector_push(arena, &hosts, arena_copy(arena, host.data, host.length));
    }
    if (seen.count > hosts.count)
        vector_push(arena, &hosts, arena_format(arena, "and %zu more", seen.count - hosts.count));
    return strings_join(arena, &hosts, ", ");
}

/* Its many rules are told by their hosts, and what the policy says beside `preset` is quoted. */
static void describe_preset(struct description *description, const rule_vector *rules,
                            const struct node *written) {
    struct arena *arena = description->arena;
    string_vector terms = {0};
    vector_push(arena, &terms, arena_format(arena, "the preset %s", mapping_find(written, "preset")->text));
    for (size_t i = 0; i < written->children.count; i += 2) {
        const char *key = written->children.items[i]->text;
        const struct node *value = written->children.items[i + 1];
        if (strcmp(key, "preset") != 0 && strcmp(key, "secret") != 0)
            vector_push(arena, &terms,
                        arena_format(arena, "%s: %s", key,
                                     value->kind == NODE_TEXT ? value->text : node_as_json(arena, value)));
    }
    bool has_addresses = mapping_find(written, "addresses");
    AUTO_TABLE struct table told = {0};
    vector_each (rule, rules) {
        const char *keys = name_keys(arena, *rule);
        if (table_add(&told, NULL, slice_of(keys), &told))
            SAY(description, keys[0] || has_addresses ? GRANT_DANGEROUS : GRANT_ORDINARY, "%s%s%s %s (%s)",
                keys[0] ? "send " : "reach", keys, keys[0] ? " to" : "", name_hosts(arena, rules, keys),
                strings_join(arena, &terms, "; "));
    }
}

static void describe_allowed(struct description *description, const struct profile *profile,
                             const struct node *allow) {
    vector_each (rule, &profile->allow)
        if (!(*rule)->preset && (*rule)->layer == LAYER_PROJECT) /* the others are sandbox.ssh's tunnels */
            describe_rule(description, *rule);
    size_t count = allow->kind == NODE_LIST ? allow->children.count : 1;
    for (size_t i = 0; i < count; i++) {
        const struct node *written = allow->kind == NODE_LIST ? allow->children.items[i] : allow;
        if (written->kind != NODE_MAPPING || !mapping_find(written, "preset"))
            continue;
        rule_vector rules = {0};
        vector_each (rule, &profile->allow)
            if ((*rule)->place.line == written->place.line && (*rule)->place.column == written->place.column)
                vector_push(description->arena, &rules, *rule);
        describe_preset(description, &rules, written);
    }
}

/* A mount that is named shows what the sandbox would otherwise hide or guard, such as .env and .git/hooks. */
static void describe_mount(struct description *description, const char *item) {
    enum setting_list list;
    const char *path = project_mount_parse(item, &list);
    const char *below = path_below(description->folder, path);
    bool is_dangerous = !below || list == SETTING_WRITABLE || strstr(below, "/.");
    SAY(description, is_dangerous ? GRANT_DANGEROUS : GRANT_ORDINARY, "%s %s%s",
        list == SETTING_WRITABLE ? "read and change"
        : list == SETTING_COPIED ? "work on a copy of"
                                 : "read",
        path, below ? "" : ", which is outside the project");
}

static void describe_sandbox(struct description *description, const struct profile *profile,
                             const struct node *written) {
    const string_vector *lists = profile->sandbox.lists;
    vector_each (item, &lists[SETTING_PROJECT_MOUNTS])
        describe_mount(description, *item);
    vector_each (target, &lists[SETTING_SSH])
        SAY(description, GRANT_DANGEROUS,
            "log in to %s with your SSH keys, even at a private address, and do all that you can there",
            *target);
    vector_each (path, &lists[SETTING_SOCKETS])
        SAY(description, GRANT_DANGEROUS, "use the socket %s as you, with no rule or audit log", *path);
    vector_each (image, &lists[SETTING_IMAGE])
        SAY(description, GRANT_DANGEROUS, "run on the image %s, whose programs replace this system's",
            *image);
    vector_each (variable, &lists[SETTING_VARIABLES])
        SAY(description, GRANT_ORDINARY, "have the variable %s", *variable);
    vector_each (variable, &profile->placeholders)
        SAY(description, GRANT_ORDINARY, "have the placeholder %s", *variable);
    vector_each (variable, &profile->preset_sandbox.lists[SETTING_VARIABLES])
        if (!strchr(*variable, '='))
            SAY(description, GRANT_DANGEROUS, "see your variable $%s", *variable);
    vector_each (path, &profile->preset_sandbox.lists[SETTING_READ_ONLY])
        SAY(description, GRANT_DANGEROUS, "read %s, which is outside the project", *path);
    vector_each (path, &lists[SETTING_HIDDEN])
        SAY(description, GRANT_RESTRICTION, "not see %s", *path);
    if (lists[SETTING_COMMANDS].count)
        SAY(description, GRANT_RESTRICTION, "run only the commands %s",
            strings_join(description->arena, &lists[SETTING_COMMANDS], ", "));
    for (enum amount which = 0; which < AMOUNT_COUNT; which++) {
        uint64_t amount = profile->sandbox.amounts[which];
        if (amount)
            SAY(description, amount == UNLIMITED ? GRANT_DANGEROUS : GRANT_ORDINARY, "run with %s: %s",
                amount_infos[which].key, mapping_find(written, amount_infos[which].key)->text);
    }
}

bool project_list_grants(struct arena *arena, const char *path, struct slice content, grant_vector *grants,
                         string_vector *problems) {
    struct policy_source source = {.home = location_home(arena), .text = SLICE("")};
    policy_source_add_layer(arena, &source,
                            (struct policy_layer){path, path, content, LAYER_PROJECT, USE_REVIEW});
    AUTO_POLICY struct policy *policy = policy_load_with_problems(&source, arena, problems);
    if (!policy)
        return false;
    const struct node *root = document_parse(arena, path, content, &(struct error){""});
    struct description description = {arena, grants, path_parent(arena, path)};
    if (mapping_find(root, "allow"))
        describe_allowed(&description, policy->main, mapping_find(root, "allow"));
    vector_each (rule, &policy->main->deny)
        SAY(&description, GRANT_RESTRICTION, "not reach %s", name_requests(arena, *rule));
    describe_sandbox(&description, policy->main, mapping_find(root, "sandbox"));
    table_free(&description.seen);
    return true;
}
