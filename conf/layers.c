#include "conf/layers.h"

#include "conf/loading/project.h"
#include "conf/loading/sandbox.h"
#include "conf/loading/secrets.h"
#include "conf/rules.h"

static bool is_project(const struct loader *loader) {
    return loader->layer.kind == LAYER_PROJECT;
}

static void put_first(struct loader *loader, string_vector *list, string_vector first) {
    vector_each (item, list)
        vector_push(loader->arena, &first, *item);
    *list = first;
}

static bool read_layer_sandbox(struct loader *loader, const struct node *node, void *unused) {
    struct sandbox_settings *settings = &loader->profile->sandbox;
    struct sandbox_settings added = {0};
    if (!(is_project(loader) ? read_project_sandbox : read_sandbox)(loader, node, &added))
        return false;
    for (enum amount which = 0; which < AMOUNT_COUNT; which++)
        if (added.amounts[which] &&
            (!settings->amounts[which] || added.amounts[which] < settings->amounts[which]))
            settings->amounts[which] = added.amounts[which];
    /* A later item overrides an earlier one, except that one more command would loosen the user's list. */
    for (enum setting_list which = 0; which < SETTING_LIST_COUNT; which++)
        if (which != SETTING_COMMANDS || !settings->lists[which].count)
            put_first(loader, &settings->lists[which], added.lists[which]);
    return true;
}

static const struct key project_keys[] = {
    {"secrets"}, {"allow", read_allow_rules}, {"deny", read_deny_rules}, {"sandbox", read_layer_sandbox}, {0},
};

static const struct key agent_keys[] = {
    {"secrets"},
    {"allow", read_allow_rules},
    {"deny", read_deny_rules},
    {"quiet", read_quiet_rules},
    {"sandbox", read_layer_sandbox},
    {0},
};

static bool begin_layer(struct loader *loader) {
    const struct node *root =
        document_parse(&loader->scratch, arena_format(loader->arena, "%s", loader->layer.name),
                       loader->layer.text, loader->error);
    if (!root)
        return false;
    vector_push(&loader->scratch, &loader->layers, ((struct parsed_layer){loader->layer, root}));
    const struct node *secrets = root->kind == NODE_MAPPING ? mapping_find(root, "secrets") : NULL;
    return !secrets || (is_project(loader) ? read_project_secrets : read_secrets)(loader, secrets, NULL);
}

bool policy_layers_begin(struct loader *loader) {
    struct policy_layer own = loader->layer;
    bool is_read = true;
    for (enum layer_kind kind = LAYER_PROJECT; kind <= LAYER_AGENT; kind++)
        vector_each (layer, &loader->source->layers) {
            loader->layer = *layer;
            is_read &= layer->kind != kind || keep_going(loader, begin_layer(loader));
        }
    loader->layer = own;
    return is_read;
}

bool policy_layers_name_image(const struct loader *loader) {
    vector_each (parsed, &loader->layers)
        if (parsed->layer.use != USE_RESTRICTIONS && sandbox_names_image(parsed->root))
            return true;
    return false;
}

bool policy_layers_add_to_profile(struct loader *loader) {
    struct policy_layer own = loader->layer;
    bool is_read = true;
    vector_each (parsed, &loader->layers) {
        loader->layer = parsed->layer;
        is_read &=
            keep_going(loader, read_mapping(loader, parsed->root,
                                            is_project(loader) ? "a project's policy" : "an agent's policy",
                                            is_project(loader) ? project_keys : agent_keys, loader->profile));
    }
    loader->layer = own;
    return is_read;
}
