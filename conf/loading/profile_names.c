#include "conf/loading/profile_names.h"

#include "conf/loading/values.h"

const struct node *named_profiles(const struct loader *loader) {
    static const struct node none = {NODE_EMPTY};
    const struct node *profiles = mapping_find(loader->root, "profiles");
    return profiles && profiles->kind == NODE_MAPPING ? profiles : &none;
}

bool read_profile_name(struct loader *loader, const struct node *node, void *slot) {
    const struct node *profiles = named_profiles(loader);
    if (!read_text(loader, node, slot))
        return false;
    if (mapping_find(profiles, node->text))
        return true;
    string_vector names = {0};
    for (size_t i = 0; i <= profiles->children.count; i += 2)
        vector_push(&loader->scratch, &names,
                    i < profiles->children.count ? profiles->children.items[i]->text : NULL);
    return reject(loader, node, "there is no profile named '%s' under `profiles`%s", node->text,
                  suggest(loader, node->text, names.items));
}
