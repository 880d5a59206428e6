#include "conf/presets/expand.h"

#include "conf/judging/matcher.h"
#include "conf/loading/auth.h"
#include "conf/loading/aws_limits.h"
#include "conf/loading/values.h"
#include "conf/presets/fields.h"
#include "conf/presets/keys.h"
#include "conf/presets/mirrors/mirrors.h"
#include "conf/presets/withholds.h"

#include <unistd.h>

struct presets_in_use {
    string_vector git_hosts;
    service_fields_vector fields;
};

struct expansion {
    struct written_rule *policy_rule;
    const struct preset *preset;
    string_vector repos;
    const struct mirror *mirror; /* or NULL */
};

/* Keeps those of the rule's methods that are also in `limit`. False if none is left. */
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

/* Applies the policy's `access`, `repos`, `methods`, `git` and `graphql` to one of the preset's rules. False
 * if they leave nothing of it. */
static bool narrow(struct loader *loader, struct written_rule *written, const struct expansion *expansion) {
    static const char *reading_methods[] = {"GET", "HEAD"};
    if (written->repos && (strcmp(written->repos->text, "some") == 0) != (expansion->repos.count > 0))
        return false;
    const struct written_rule *policy_rule = expansion->policy_rule;
    if (written->bodies[BODY_GIT])
        written->rule.body = policy_rule->bodies[BODY_GIT];
    if (written->bodies[BODY_GRAPHQL])
        written->rule.body = preset_graphql(loader, expansion->preset, policy_rule);
    written->rule.is_narrowed =
        policy_rule->access == ACCESS_READ || policy_rule->repos || policy_rule->rule.methods.count;
    written->rule.refuses_websocket = policy_rule->access == ACCESS_READ;
    if (policy_rule->access == ACCESS_READ && written->access != ACCESS_READ && !written->rule.body &&
        (written->access == ACCESS_WRITE ||
         !narrow_methods(loader, &written->rule,
                         &(string_vector){reading_methods, COUNT_OF(reading_methods)})))
        return false;
    return narrow_methods(loader, &written->rule, &expansion->policy_rule->rule.methods);
}

static bool add_for_repos(struct loader *loader, const struct written_rule *written,
                          const string_vector *repos) {
    const char *url = written->url->text;
    const char *slot = strstr(url, "{repo}");
    if (!slot)
        return written_rule_add(loader, written, url, RULE_ALLOW);
    const char *rest = slot + strlen("{repo}");
    for (size_t i = 0; i < repos->count || i == 0; i++) {
        const char *repo = repos->count ? repos->items[i] : "*/*";
        bool is_covered = rest[0] == '.' && strchr(repo, '*'); /* "*" matches "NAME.git" already */
        if (!is_covered &&
            !written_rule_add(loader, written, preset_substitute(&loader->scratch, url, "{repo}", repo),
                              RULE_ALLOW))
            return false;
    }
    return true;
}

static bool add_for_each(struct loader *loader, struct written_rule *written, const string_vector *values) {
    if (written->secret) /* looked up once, since a preset can have hundreds of such rules */
        written->rule.credential = credential_intern(loader, written->secret, &written->auth);
    vector_each (value, values)
        if (!written_rule_add(loader, written,
                              preset_substitute(&loader->scratch, written->url->text, "{each}", *value),
                              RULE_ALLOW))
            return false;
    return true;
}

/* A mirror may have a private address: the caller's own settings name it, and a company's mirror is seldom
 * public. */
static void permit_private_addresses(struct loader *loader, struct rule *rule) {
    static const struct range ranges[] = {RANGE_V4(127, 0, 0, 0, 8), RANGE_V6(128, [15] = 1)};
    rule_permit_private_addresses(loader->arena, rule);
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        vector_push(loader->arena, &rule->addresses, ranges[i]);
}

static bool read_preset_rule(struct loader *loader, const struct node *node, void *slot) {
    const struct expansion *expansion = slot;
    const struct written_rule *policy_rule = expansion->policy_rule;
    const struct mirror *mirror = expansion->mirror;
    struct written_rule written = {.is_mirror = mirror != NULL};
    if (!written_rule_read(loader, node, RULE_ALLOW, &written))
        return false;
    service_fields_note(loader, &written, &loader->presets->fields);
    if (!narrow(loader, &written, expansion))
        return true;
    written.rule.place = policy_rule->rule.place;
    written.rule.defers_to_earlier = policy_rule->rule.defers_to_earlier;
    written.rule.is_from_preset = true;
    written.rule.preset = expansion->preset->name;
    written.rule.has_found_key = policy_rule->rule.has_found_key;
    written.rule.quota = policy_rule->rule.quota;
    written.rule.meter = policy_rule->rule.meter ? policy_rule->rule.meter : written.rule.meter;
    written.rule.asks = policy_rule->rule.asks;
    written.rule.certificate = policy_rule->rule.certificate;
    vector_each (range, &policy_rule->rule.addresses)
        vector_push(loader->arena, &written.rule.addresses, *range);
    written.secret = written.has_auth ? policy_rule->secret : NULL;
    written.auth = policy_rule->has_auth ? policy_rule->auth : written.auth;
    memcpy(written.auth.parts, policy_rule->auth.parts, sizeof written.auth.parts);
    if (written.auth.type == AUTH_SIGV4)
        written.auth.limits = aws_limits_intern(loader, &policy_rule->aws);
    if (strstr(written.url->text, "{each}"))
        return add_for_each(loader, &written, &expansion->preset->each);
    if (!mirror)
        return add_for_repos(loader, &written, &expansion->repos);

    if (!policy_rule->secret) {
        written.secret = mirror->secret;
        written.auth = mirror->auth;
        written.rule.defers_to_earlier =
            true; /* so that a rule above the preset can give this mirror a secret */
    }
    if (!written.rule.addresses.count)
        permit_private_addresses(loader, &written.rule);
    return written_rule_add(loader, &written,
                            preset_substitute(&loader->scratch, written.url->text, "{mirror}", mirror->url),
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
    const struct written_rule *policy_rule = expansion->policy_rule;
    mirror_vector mirrors = {0};
    if (!mirrors_find(loader, expansion->preset->mirrors, &mirrors)) {
        error_add_place(loader->error, &policy_rule->rule.place);
        return false;
    }
    bool has_other_sources = loader->profile->may_lack_mirrors && expansion->preset->with_image.count;
    if (!mirrors.count && (policy_rule->secret || !has_other_sources))
        return reject(loader, policy_rule->preset, "your %s settings name no http:// or https:// source",
                      expansion->preset->mirrors);
    if (policy_rule->secret && mirrors.count > 1)
        return reject(loader, policy_rule->preset,
                      "your settings name %zu places, and `secret` would go to them all; "
                      "give it to a rule of its own, above this one, for %s or another",
                      mirrors.count, mirrors.items[0].url);
    vector_each (mirror, &mirrors) {
        expansion->mirror = mirror;
        if (!read_each(loader, expansion->preset->allow, read_preset_rule, expansion) ||
            !preset_withhold_paths(loader, expansion->preset, policy_rule, mirror->url))
            return false;
    }
    return true;
}

/* An image keeps its own sources, and cannot be left to choose hosts, so it gets the usual public ones. The
 * policy's credentials and private addresses are meant for the caller's mirrors, so these get none. */
static bool add_rules_for_image(struct loader *loader, const struct expansion *including) {
    struct written_rule public = *including->policy_rule;
    public.secret = NULL;
    public.has_auth = false;
    public.rule.certificate = NULL;
    public.rule.addresses.count = 0;
    public.rule.defers_to_earlier = true;
    vector_each (name, &including->preset->with_image) {
        struct preset *preset = NULL;
        if (!preset_load(loader, preset_file_find(slice_of(*name)), &preset) ||
            !read_each(loader, preset->allow, read_preset_rule, &(struct expansion){&public, preset}))
            return false;
    }
    return true;
}

static void add_sandbox_settings(struct loader *loader, const struct preset *preset) {
    struct sandbox_settings *settings = &loader->profile->preset_sandbox;
    vector_each (variable, &preset->sandbox.lists[SETTING_VARIABLES])
        vector_push(loader->arena, &settings->lists[SETTING_VARIABLES], *variable);
    vector_each (path, &preset->sandbox.lists[SETTING_READ_ONLY])
        if (access(*path, F_OK) == 0)
            vector_push(loader->arena, &settings->lists[SETTING_READ_ONLY], *path);
    if (preset->git_host)
        vector_push(&loader->scratch, &loader->presets->git_hosts, preset->git_host);
}

/* Reads NAME or NAME:ACCESS. */
static bool find_named(struct loader *loader, struct written_rule *policy_rule, struct preset **preset) {
    if (!expect_text(loader, policy_rule->preset))
        return false;
    struct node name = *policy_rule->preset;
    struct node access = name;
    char *text = arena_format(&loader->scratch, "%s", name.text);
    name.text = strsep(&text, ":");
    access.text = text;
    if (text && policy_rule->access)
        return reject(loader, &name, "the access is given twice");
    return preset_find(loader, &name, preset) &&
           (!text || read_access(loader, &access, &policy_rule->access));
}

/* Returns why the policy's rule does not fit this preset, or NULL. */
static const char *check_options(const struct preset *preset, const struct written_rule *policy_rule) {
    bool signs = preset_signs_for_aws(preset);
    if (!signs && written_rule_has_aws_limits(policy_rule))
        return "has no `accounts`, `buckets` or `operations`";
    bool takes_parts = signs && policy_rule->auth.type == AUTH_SIGV4 && !policy_rule->auth.region &&
                       !policy_rule->auth.service;
    if (policy_rule->has_auth && !((preset->mirrors || takes_parts) && policy_rule->secret))
        return "knows its own slots; remove `auth`";
    if (policy_rule->secret && !preset->keys.count && !preset->mirrors)
        return "only downloads what is public, and takes no `secret`";
    if (policy_rule->rule.is_passthrough)
        return "cannot have `tls: passthrough`";
    if (policy_rule->bodies[BODY_MCP] ||
        (policy_rule->bodies[BODY_GIT] && !preset_rules_mention(preset, "git")) ||
        (policy_rule->bodies[BODY_GRAPHQL] &&
         (policy_rule->repos || !preset_rules_mention(preset, "graphql"))))
        return policy_rule->repos && policy_rule->bodies[BODY_GRAPHQL]
                   ? "has no GraphQL beside `repos`, since a query can read any repository"
                   : "has nothing for that one of git, graphql and mcp to check";
    return policy_rule->repos && !preset_rules_mention(preset, "repos") ? "has no `repos`" : NULL;
}

void presets_begin(struct loader *loader) {
    loader->presets = arena_new(&loader->scratch, sizeof *loader->presets);
}

static bool flag_asks_to_read(struct loader *loader, const struct preset *preset) {
    const struct policy_source *source = loader->source;
    if (!slice_equals(slice_of(source->profile), slice_of(loader->profile->name)))
        return false;
    struct slice wanted = slice_of(arena_format(&loader->scratch, "%s:read", preset->name));
    vector_each (flag, &source->preset_flags)
        if (slice_equals_any_case(slice_of(*flag), wanted))
            return true;
    return false;
}

bool preset_add(struct loader *loader, struct written_rule *written) {
    struct preset *preset = NULL;
    if (!find_named(loader, written, &preset))
        return false;
    const char *problem = check_options(preset, written);
    if (problem)
        return reject(loader, written->preset, "the preset %s %s", preset->name, problem);
    if (preset->named_by_file_in == loader->profile && preset->named_by != loader->layer.kind)
        return true; /* a flag or a layer adds nothing, since the policy may give another secret or less
                        access */
    if (!written->is_from_flag && flag_asks_to_read(loader, preset)) {
        /* The flag does take writing away, including the pushes and mutations that the rule lists. */
        written->access = ACCESS_READ;
        written->bodies[BODY_GIT] = written->bodies[BODY_GRAPHQL] = NULL;
    }
    if (preset->used_in != loader->profile && loader->layer.use != USE_RESTRICTIONS)
        add_sandbox_settings(loader, preset);
    preset->used_in = loader->profile;
    if (!written->is_from_flag) {
        preset->named_by_file_in = loader->profile;
        preset->named_by = loader->layer.kind;
    }

    struct expansion expansion = {.policy_rule = written, .preset = preset};
    if (written->repos && !read_each(loader, written->repos, read_repo, &expansion.repos))
        return false;
    if (written->repos && !expansion.repos.count)
        return reject(loader, written->repos, "repos is empty; name some, or leave it out to mean all");
    loader->profile->lacks_image_rules |= !loader->profile->has_image && preset->with_image.count;
    if (preset->mirrors)
        return add_mirror_rules(loader, &expansion) &&
               (!loader->profile->has_image || add_rules_for_image(loader, &expansion));
    const struct node *rules = preset->allow;
    return (!preset->keys.count || preset_choose_key(loader, preset, written, &rules)) &&
           read_each(loader, rules, read_preset_rule, &expansion) &&
           preset_withhold_paths(loader, preset, written, NULL);
}

void presets_finish(struct loader *loader) {
    vector_each (rule, &loader->profile->allow)
        if (!(*rule)->is_from_preset) /* a rule may be changed until the policy is loaded */
            service_fields_inherit(loader, &loader->presets->fields, (struct rule *)*rule);
    /* The sandbox has no SSH key, so git is told to use HTTPS for these hosts, unless a rule allows their
     * port 22. */
    vector_each (name, &loader->presets->git_hosts) {
        struct origin ssh = {.scheme = SCHEME_TCP, .port = 22};
        if (host_parse(slice_of(*name), &ssh.host) ||
            !matcher_judge_tunnel(loader->profile->matcher, &ssh).reason)
            continue;
        const char *text = arena_format(loader->arena,
                                        "[url \"https://%s/\"]\n\tinsteadOf = git@%s:\n\tinsteadOf = "
                                        "ssh://git@%s/\n\tinsteadOf = ssh://git@%s:22/\n",
                                        *name, *name, *name, *name);
        vector_push(loader->arena, &loader->profile->files,
                    ((struct generated_file){"/etc/gitconfig", text}));
    }
}
