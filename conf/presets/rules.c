/* Turns a rule with `preset` into the rules, secret and sandbox settings that it stands for. */
#include "conf/presets/file.h"
#include "conf/presets/findings.h"
#include "conf/presets/mirrors/mirrors.h"

#include <stdlib.h>
#include <unistd.h>

struct expansion {
    struct draft *user;
    const struct preset *preset;
    string_vector repos;
    const struct mirror *mirror; /* or NULL */
};

/* Its key. */

static bool find_key_in_use(struct loader *loader, const void *preset, string_vector *found) {
    vector_each (key, &((const struct preset *)preset)->keys)
        vector_each (variable, &key->variables)
            if (slice_of(getenv(*variable)).length)
                vector_push(loader->arena, found, key->variables.items[0]);
    return true;
}

/* The name has a colon, so it is none of the operator's. */
static struct secret *usual_secret(struct loader *loader, const char *label, const struct preset_key *key) {
    AUTO_FREE char *name = memory_format("preset:%s", label);
    struct secret *secret = table_get(&loader->policy->secrets_by_name, NULL, slice_of(name));
    if (!secret) {
        secret = secret_add(loader, name);
        secret->kind = SECRET_ENV;
        secret->variables = key->variables;
    }
    return secret;
}

/* Beside `secret`, a placeholder says which kind of key that is. */
static const struct preset_key *key_with_placeholder(struct loader *loader, const struct preset *preset) {
    vector_each (key, &preset->keys)
        if (table_get(&loader->seen, &loader->profile->placeholders, slice_of(key->variables.items[0])))
            return key;
    return preset->keys.items;
}

static bool find_if_set(struct loader *loader, const void *key, string_vector *found) {
    const char *variable = ((const struct preset_key *)key)->variables.items[0];
    if (slice_of(getenv(variable)).length)
        vector_push(loader->arena, found, variable);
    return true;
}

/* One with no placeholder is optional. */
static bool settle_companions(struct loader *loader, const struct preset *preset,
                              const struct preset_key *key, struct draft *user) {
    for (size_t i = 0; i < PART_COUNT; i++) {
        const struct preset_key *companion = key->companions[i];
        string_vector set = {0};
        if (!companion)
            continue;
        const char *variable = companion->variables.items[0];
        if (companion->placeholder)
            placeholder_add(loader, slice_of(variable), companion->placeholder);
        if (!findings_get(loader, variable, find_if_set, companion, &set))
            return false;
        if (user->rule.has_usual_key && (companion->placeholder || set.count)) {
            user->auth.parts[i] = usual_secret(
                loader, arena_format(&loader->scratch, "%s/%s", preset->name, variable), companion);
            user->auth.parts[i]->is_from_flag |= user->is_from_flag;
        }
    }
    return true;
}

static bool settle_key(struct loader *loader, const struct preset *preset, struct draft *user) {
    string_vector in_use = {0};
    if (!user->secret && !findings_get(loader, preset->name, find_key_in_use, preset, &in_use))
        return false;
    if (!user->secret && !in_use.count && preset->is_public) {
        user->access = ACCESS_READ;
        return true;
    }
    const struct preset_key *chosen = key_with_placeholder(loader, preset);
    vector_each (key, &preset->keys)
        if (in_use.count && strcmp(in_use.items[0], key->variables.items[0]) == 0)
            chosen = key;
    if (!user->secret) {
        user->secret = usual_secret(loader, preset->name, chosen);
        user->secret->is_from_flag |= user->is_from_flag;
        user->rule.has_usual_key = true;
    }
    if (!settle_companions(loader, preset, chosen, user))
        return false;
    vector_each (variable, &chosen->variables)
        placeholder_add(loader, slice_of(*variable), chosen->placeholder);
    user->has_auth = chosen->auth != NULL; /* a policy's own gives only the parts of its key */
    return !chosen->auth || read_auth(loader, chosen->auth, &user->auth);
}

/* Its rules. */

/* Leaves the methods that both allow. False if there are none. */
static bool narrow_methods(struct loader *loader, struct rule *rule, const string_vector *limit) {
    if (!limit->count)
        return true;
    string_vector both = {0};
    vector_each (method, limit)
        if (rule_has_method(rule, slice_of(*method)))
            vector_push(loader->arena, &both, *method);
    rule->methods = both;
    return both.count > 0;
}

static bool narrow(struct loader *loader, struct draft *draft, const struct expansion *expansion) {
    static const char *reading[] = {"GET", "HEAD"};
    if (draft->repos && (strcmp(draft->repos->text, "some") == 0) != (expansion->repos.count > 0))
        return false;
    const struct draft *user = expansion->user;
    if (draft->bodies[BODY_GIT])
        draft->rule.body = user->bodies[BODY_GIT];
    if (draft->bodies[BODY_GRAPHQL])
        draft->rule.body = preset_graphql(loader, expansion->preset, user);
    draft->rule.refuses_websocket = user->access == ACCESS_READ;
    if (user->access == ACCESS_READ && draft->access != ACCESS_READ && !draft->rule.body &&
        (draft->access == ACCESS_WRITE ||
         !narrow_methods(loader, &draft->rule, &(string_vector){reading, COUNT_OF(reading)})))
        return false;
    return narrow_methods(loader, &draft->rule, &expansion->user->rule.methods);
}

static bool add_for_repos(struct loader *loader, const struct draft *draft, const string_vector *repos) {
    const char *url = draft->url->text;
    const char *slot = strstr(url, "{repo}");
    if (!slot)
        return draft_add(loader, draft, url, RULE_ALLOW);
    const char *rest = slot + strlen("{repo}");
    for (size_t i = 0; i < repos->count || i == 0; i++) {
        const char *repo = repos->count ? repos->items[i] : "*/*";
        bool is_covered = rest[0] == '.' && strchr(repo, '*'); /* "*" takes "NAME.git" already */
        if (!is_covered &&
            !draft_add(loader, draft, preset_fill(&loader->scratch, url, "{repo}", repo), RULE_ALLOW))
            return false;
    }
    return true;
}

static bool add_for_each(struct loader *loader, struct draft *draft, const string_vector *values) {
    if (draft->secret) /* once for all, as there are hundreds */
        draft->rule.credential = credential_intern(loader, draft->secret, &draft->auth);
    vector_each (value, values)
        if (!draft_add(loader, draft, preset_fill(&loader->scratch, draft->url->text, "{each}", *value),
                       RULE_ALLOW))
            return false;
    return true;
}

/* The caller chose these hosts, and company mirrors are seldom public. */
static void permit_private_addresses(struct loader *loader, struct rule *rule) {
    static const struct range ranges[] = {
        RANGE_V4(10, 0, 0, 0, 8),    RANGE_V4(172, 16, 0, 0, 12), RANGE_V4(192, 168, 0, 0, 16),
        RANGE_V4(100, 64, 0, 0, 10), RANGE_V4(127, 0, 0, 0, 8),   RANGE_V6(7, 0xfc),
        RANGE_V6(128, [15] = 1),
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        vector_push(loader->arena, &rule->addresses, ranges[i]);
}

static bool read_preset_rule(struct loader *loader, const struct node *node, void *slot) {
    const struct expansion *expansion = slot;
    const struct draft *user = expansion->user;
    const struct mirror *mirror = expansion->mirror;
    struct draft draft = {.is_mirror = mirror != NULL};
    if (!draft_read(loader, node, RULE_ALLOW, &draft))
        return false;
    preset_note_fields(loader, &draft);
    if (!narrow(loader, &draft, expansion))
        return true;
    draft.rule.place = user->rule.place;
    draft.rule.yields = user->rule.yields;
    draft.rule.is_from_preset = true;
    draft.rule.has_usual_key = user->rule.has_usual_key;
    draft.rule.quota = user->rule.quota;
    draft.rule.certificate = user->rule.certificate;
    vector_each (range, &user->rule.addresses)
        vector_push(loader->arena, &draft.rule.addresses, *range);
    draft.secret = draft.has_auth ? user->secret : NULL;
    draft.auth = user->has_auth ? user->auth : draft.auth;
    memcpy(draft.auth.parts, user->auth.parts, sizeof draft.auth.parts);
    if (draft.auth.type == AUTH_SIGV4)
        draft.auth.limits = aws_limits_intern(loader, &user->aws);
    if (strstr(draft.url->text, "{each}"))
        return add_for_each(loader, &draft, &expansion->preset->each);
    if (!mirror)
        return add_for_repos(loader, &draft, &expansion->repos);

    if (!user->secret) {
        draft.secret = mirror->secret;
        draft.auth = mirror->auth;
        draft.rule.yields = true; /* to the operator's earlier rule for this URL */
    }
    if (!draft.rule.addresses.count)
        permit_private_addresses(loader, &draft.rule);
    return draft_add(loader, &draft, preset_fill(&loader->scratch, draft.url->text, "{mirror}", mirror->url),
                     RULE_ALLOW);
}

static bool read_repo(struct loader *loader, const struct node *node, void *slot) {
    if (!expect_text(loader, node))
        return false;
    struct slice name = slice_of(node->text);
    struct slice owner = slice_take_until(&name, '/');
    if (name.length > 4 && slice_equals(slice_skip(name, name.length - 4), SLICE(".git")))
        name.length -= 4;
    if (!slice_is_word(owner, "-_") || !(slice_is_word(name, "-_.") || slice_equals(name, SLICE("*"))))
        return reject(loader, node, "'%s' is not OWNER/NAME or OWNER/*", node->text);
    vector_push(&loader->scratch, (string_vector *)slot,
                arena_format(&loader->scratch, "%.*s/%.*s", SLICE_ARGS(owner), SLICE_ARGS(name)));
    return true;
}

static bool add_mirror_rules(struct loader *loader, struct expansion *expansion) {
    const struct draft *user = expansion->user;
    mirror_vector mirrors = {0};
    if (!mirrors_find(loader, expansion->preset->mirrors, &mirrors)) {
        error_add_place(loader->error, &user->rule.place);
        return false;
    }
    if (user->secret && mirrors.count > 1)
        return reject(loader, user->preset,
                      "your settings name %zu places, and `secret` would go to them all; "
                      "give it to a rule of its own, above this one, for %s or another",
                      mirrors.count, mirrors.items[0].url);
    vector_each (mirror, &mirrors) {
        expansion->mirror = mirror;
        if (!read_each(loader, expansion->preset->allow, read_preset_rule, expansion) ||
            !preset_withhold_paths(loader, expansion->preset, user, mirror->url))
            return false;
    }
    return true;
}

/* The whole. */

static void add_sandbox_settings(struct loader *loader, const struct preset *preset) {
    struct sandbox_settings *settings = &loader->profile->preset_sandbox;
    vector_each (variable, &preset->sandbox.lists[SETTING_VARIABLES])
        vector_push(loader->arena, &settings->lists[SETTING_VARIABLES], *variable);
    vector_each (path, &preset->sandbox.lists[SETTING_READ_ONLY])
        if (access(*path, F_OK) == 0)
            vector_push(loader->arena, &settings->lists[SETTING_READ_ONLY], *path);
    if (preset->git_host)
        vector_push(&loader->scratch, &loader->git_hosts, preset->git_host);
}

/* Reads NAME or NAME:ACCESS. */
static bool find_named(struct loader *loader, struct draft *user, struct preset **preset) {
    if (!expect_text(loader, user->preset))
        return false;
    struct node name = *user->preset;
    struct node access = name;
    char *text = arena_format(&loader->scratch, "%s", name.text);
    name.text = strsep(&text, ":");
    access.text = text;
    if (text && user->access)
        return reject(loader, &name, "the access is given twice");
    return preset_find(loader, &name, preset) && (!text || read_access(loader, &access, &user->access));
}

static bool mentions(const struct preset *preset, const char *key) {
    vector_each (rule, &preset->allow->children)
        if (mapping_find(*rule, key))
            return true;
    return false;
}

static const char *misfit(const struct preset *preset, const struct draft *user) {
    bool signs = preset->keys.count && preset->keys.items[0].companions[PART_ACCESS_KEY];
    if (!signs && draft_has_aws_limits(user))
        return "has no `accounts`, `buckets` or `operations`";
    bool takes_parts = signs && user->auth.type == AUTH_SIGV4 && !user->auth.region && !user->auth.service;
    if (user->has_auth && !((preset->mirrors || takes_parts) && user->secret))
        return "knows its own slots; remove `auth`";
    if (user->secret && !preset->keys.count && !preset->mirrors)
        return "only downloads what is public, and takes no `secret`";
    if (user->rule.is_passthrough)
        return "cannot have `tls: passthrough`";
    if (user->bodies[BODY_MCP] || (user->bodies[BODY_GIT] && !mentions(preset, "git")) ||
        (user->bodies[BODY_GRAPHQL] && (user->repos || !mentions(preset, "graphql"))))
        return user->repos && user->bodies[BODY_GRAPHQL]
                   ? "has no GraphQL beside `repos`, since a query can read any repository"
                   : "has nothing for that one of git, graphql and mcp to check";
    return user->repos && !mentions(preset, "repos") ? "has no `repos`" : NULL;
}

bool preset_add(struct loader *loader, struct draft *draft) {
    struct preset *preset = NULL;
    if (!find_named(loader, draft, &preset))
        return false;
    const char *problem = misfit(preset, draft);
    if (problem)
        return reject(loader, draft->preset, "the preset %s %s", preset->name, problem);
    if (preset->in_file_of == loader->profile && draft->is_from_flag)
        return true; /* the file decides, perhaps with a secret of its own or less access */
    if (preset->used_in != loader->profile)
        add_sandbox_settings(loader, preset);
    preset->used_in = loader->profile;
    preset->in_file_of = draft->is_from_flag ? preset->in_file_of : loader->profile;

    struct expansion expansion = {draft, preset};
    if (draft->repos && !read_each(loader, draft->repos, read_repo, &expansion.repos))
        return false;
    if (draft->repos && !expansion.repos.count)
        return reject(loader, draft->repos, "repos is empty; name some, or leave it out to mean all");
    if (preset->mirrors)
        return add_mirror_rules(loader, &expansion);
    return (!preset->keys.count || settle_key(loader, preset, draft)) &&
           read_each(loader, preset->allow, read_preset_rule, &expansion) &&
           preset_withhold_paths(loader, preset, draft, NULL);
}

void presets_finish(struct loader *loader) {
    vector_each (rule, &loader->profile->allow)
        if (!(*rule)->is_from_preset) /* it is ours to change until the policy is loaded */
            preset_lend_fields(loader, (struct rule *)*rule);
    /* The sandbox has no SSH key, unless the operator has opened that way on purpose. */
    vector_each (name, &loader->git_hosts) {
        struct origin ssh = {SCHEME_TCP, 22};
        if (host_parse(slice_of(*name), &ssh.host) ||
            !matcher_judge_tunnel(loader->profile->matcher, &ssh).reason)
            continue;
        const char *text = arena_format(loader->arena,
                                        "[url \"https://%s/\"]\n\tinsteadOf = git@%s:\n\tinsteadOf = "
                                        "ssh://git@%s/\n\tinsteadOf = ssh://git@%s:22/\n",
                                        *name, *name, *name, *name);
        vector_push(loader->arena, &loader->profile->files, ((struct made_file){"/etc/gitconfig", text}));
    }
}
