#include "conf/profiles.h"

#include "conf/judging/matcher_index.h"
#include "conf/layers.h"
#include "conf/loading/containers.h"
#include "conf/loading/profile_names.h"
#include "conf/loading/sandbox.h"
#include "conf/loading/ssh.h"
#include "conf/loading/values.h"
#include "conf/loading/written_rule.h"
#include "conf/optional_presets.h"
#include "conf/presets/expand.h"
#include "conf/rules.h"

#include <stddef.h>

static const struct key profile_keys[] = {
    {"groups", read_texts, offsetof(struct profile, groups), &texts_shape},
    {"allow", read_allow_rules, 0, &allow_shape},
    {"deny", read_deny_rules, 0, &deny_shape},
    {"sandbox", read_sandbox, offsetof(struct profile, sandbox), &sandbox_shape},
    {"namespaces", read_namespaces, 0, &texts_shape},
    {"inbound", read_inbound, offsetof(struct profile, inbound), &inbound_shape},
    {0},
};
const struct shape profiles_shape = {SHAPE_NAMED, .item = MAPPING_OF(profile_keys)};

/* A profile keeps the top level's hidden paths, and its limits, `commands` and image unless it sets its own.
 * It does not inherit what the top level gives a sandbox, such as mounts and variables. */
static void inherit_restrictions(struct loader *loader, struct sandbox_settings *own,
                                 const struct sandbox_settings *top) {
    for (size_t i = 0; i < AMOUNT_COUNT; i++)
        if (!own->amounts[i] && (i != AMOUNT_SIGN_COMMITS || top->amounts[i] == SIGN_OFF))
            own->amounts[i] = top->amounts[i];
    vector_each (path, &top->lists[SETTING_HIDDEN])
        vector_push(loader->arena, &own->lists[SETTING_HIDDEN], *path);
    if (!own->lists[SETTING_COMMANDS].count)
        own->lists[SETTING_COMMANDS] = top->lists[SETTING_COMMANDS];
    if (!own->lists[SETTING_IMAGE].count)
        own->lists[SETTING_IMAGE] = top->lists[SETTING_IMAGE];
}

static bool read_own_keys(struct loader *loader, const struct node *node) {
    if (node != loader->root) {
        const struct node *deny = mapping_find(loader->root, "deny");
        bool is_read =
            keep_going(loader, read_mapping(loader, node, "a profile", profile_keys, loader->profile));
        inherit_restrictions(loader, &loader->profile->sandbox, &loader->policy->main->sandbox);
        return (!deny || read_deny_rules(loader, deny, NULL)) && is_read;
    }
    bool is_read = true;
    for (const struct key *key = profile_keys; key->name; key++) {
        const struct node *value = mapping_find(node, key->name);
        is_read &=
            !value || keep_going(loader, key->read(loader, value, (char *)loader->profile + key->offset));
    }
    return is_read;
}

static void open_for_learning(struct loader *loader) {
    struct rule *rule = arena_new(loader->arena, sizeof *rule);
    *rule = (struct rule){.url = "--learn", .place = {.file = "--learn"}};
    matcher_set_open_rule(loader->profile->matcher, loader->profile->learn_rule = rule);
}

static void open_for_asking(struct loader *loader) {
    struct rule *rule = arena_new(loader->arena, sizeof *rule);
    *rule = (struct rule){.url = "--ask", .place = {.file = "--ask"}, .asks = ASK_UNLISTED};
    loader->profile->asks_about_unlisted = true;
    matcher_set_open_rule(loader->profile->matcher, rule);
}

static bool read_profile(struct loader *loader, const char *name, const char *base, const struct node *node,
                         bool is_for_containers) {
    struct policy *policy = loader->policy;
    struct profile *profile = loader->profile = arena_new(loader->arena, sizeof *profile);
    *profile = (struct profile){
        .name = arena_format(loader->arena, "%s", name), .matcher = matcher_new(), .for_containers = profile};
    vector_push(loader->arena, &policy->profiles, profile);
    table_put(&policy->profiles_by_name, NULL, slice_of(name), profile);
    policy->main = policy->profiles.items[0];
    loader->base = base;
    bool takes_flags = slice_equals(slice_of(base), slice_of(loader->source->profile));
    profile->has_image = is_for_containers || loader->source->has_image || sandbox_names_image(node) ||
                         sandbox_names_image(loader->root) ||
                         (takes_flags && policy_layers_name_image(loader));
    profile->may_lack_mirrors = profile->has_image || mapping_find(node, "namespaces");
    presets_begin(loader);
    bool is_read = keep_going(loader, read_own_keys(loader, node));
    if (policy->approvals.asks_about_unlisted || (takes_flags && loader->source->is_asking))
        open_for_asking(loader);
    if (takes_flags) {
        is_read &= policy_layers_add_to_profile(loader);
        is_read &= keep_going(loader, read_flag_rules(loader));
        optional_presets_add(loader);
        if (loader->source->is_learning)
            open_for_learning(loader);
    }
    is_read = is_read && keep_going(loader, read_ssh_rules(loader, takes_flags));
    presets_finish(loader);
    return is_read;
}

static const struct node *node_of_profile(const struct loader *loader, const char *name) {
    return name[0] ? mapping_find(named_profiles(loader), name) : loader->root;
}

static bool read_twin(struct loader *loader, struct profile *base) {
    const char *name = arena_format(&loader->scratch, IMAGE_PROFILE_PREFIX "%s", base->name);
    bool is_read = read_profile(loader, name, base->name, node_of_profile(loader, base->name), true);
    base->for_containers = loader->profile;
    return is_read;
}

static bool read_grant(struct loader *loader, struct slice grant) {
    const char *name = arena_format(&loader->scratch, GRANTED_PROFILE_PREFIX "%.*s",
                                    (int)strcspn(grant.data, " "), grant.data);
    slice_take_until(&grant, ' ');
    struct slice base_name = slice_take_until(&grant, ' ');
    bool is_for_container = slice_take_prefix(&base_name, SLICE(IMAGE_PROFILE_PREFIX));
    const char *base = arena_copy(&loader->scratch, base_name.data, base_name.length);
    const struct node *node = node_of_profile(loader, base);
    if (!node) /* the sandbox's profile is gone, so it gets no access at all */
        return true;
    loader->profile = table_get(&loader->policy->profiles_by_name, NULL, slice_of(name));
    if (!loader->profile && !read_profile(loader, name, base, node, is_for_container))
        return false;
    if (!slice_has(grant, ' '))
        return read_granted_rule(loader, grant.data);
    matcher_add_answer(loader->profile->matcher, grant);
    return true;
}

bool read_all_profiles(struct loader *loader, const struct node *root) {
    const struct node *written = mapping_find(root, "profiles");
    const struct node *profiles = named_profiles(loader);
    bool is_read = read_profile(loader, "", "", root, false);
    if (written && written->kind != NODE_EMPTY && written != profiles)
        return reject(loader, written, "profiles must be a mapping of `name: {allow: [...]}`");
    for (size_t i = 0; i < profiles->children.count; i += 2) {
        const struct node *name = profiles->children.items[i];
        is_read &= keep_going(
            loader, slice_is_word(slice_of(name->text), "-_.") && strlen(name->text) <= NETWORK_NAME_LIMIT
                        ? read_profile(loader, name->text, name->text, profiles->children.items[i + 1], false)
                        : reject(loader, name, "a profile's name has at most %d letters, digits, - _ and .",
                                 NETWORK_NAME_LIMIT));
    }
    for (size_t i = 0; is_read && i < loader->policy->profiles.count; i++)
        if (loader->policy->profiles.items[i]->lacks_image_rules)
            is_read = read_twin(loader, loader->policy->profiles.items[i]);
    vector_each (grant, &loader->source->grants)
        is_read = is_read && read_grant(loader, slice_of(*grant));
    for (size_t i = 0; is_read && !loader->problems.count && i < loader->policy->profiles.count; i++)
        matcher_finish(loader->policy->profiles.items[i]->matcher, &loader->policy->profiles.items[i]->allow);
    const char *chosen = loader->source->profile;
    struct node flag = {.kind = NODE_TEXT, .place = {.file = "--profile"}, .text = chosen};
    return (!chosen || read_profile_name(loader, &flag, &chosen)) && is_read;
}
