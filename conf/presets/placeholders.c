#include "conf/presets/placeholders.h"

#include "conf/loading/values.h"
#include "conf/presets/file.h"

#define GENERIC_PLACEHOLDER "credproxy-placeholder-000000000000000000"

bool placeholder_is_set(struct loader *loader, struct slice name) {
    return table_get(&loader->seen, &loader->profile->placeholders, name) != NULL;
}

void placeholder_add(struct loader *loader, struct slice name, const char *value) {
    string_vector *placeholders = &loader->profile->placeholders;
    if (placeholder_is_set(loader, name))
        return;
    table_put(&loader->seen, placeholders, name, placeholders);
    vector_push(loader->arena, placeholders, arena_format(loader->arena, "%.*s=%s", SLICE_ARGS(name), value));
}

/* SDKs check the shape of a key, so a variable that a preset knows gets that preset's dummy. */
static bool choose_placeholder(struct loader *loader, struct slice name, const char **value) {
    *value = GENERIC_PLACEHOLDER;
    for (const struct preset_file *file = preset_files; file < preset_files + preset_file_count; file++) {
        struct preset *preset = NULL;
        if (!memmem(file->text, strlen(file->text), name.data, name.length))
            continue;
        if (!preset_load(loader, file, &preset))
            return false;
        vector_each (key, &preset->keys)
            vector_each (variable, &key->variables)
                if (slice_equals(name, slice_of(*variable)))
                    *value = key->placeholder;
    }
    return true;
}

bool read_placeholder(struct loader *loader, const struct node *node, void *unused) {
    if (!expect_text(loader, node))
        return false;
    struct slice rest = slice_of(node->text);
    struct slice name = slice_take_until(&rest, '=');
    const char *value = rest.data;
    if (!variable_name_is_valid(name))
        return reject(loader, node, "a placeholder is a variable's name, or NAME=VALUE");
    if (loader->layer.kind == LAYER_PROJECT && slice_equals(name, SLICE("PATH")))
        return reject(loader, node, "PATH is no placeholder; set it under `sandbox.env`");
    if (!rest.length && !choose_placeholder(loader, name, &value))
        return false;
    placeholder_add(loader, name, value);
    return true;
}
