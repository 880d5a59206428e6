#include "conf/presets/file.h"

#define GENERIC_PLACEHOLDER "credproxy-placeholder-000000000000000000"

static value_reader read_companion;

static const struct key key_keys[] = {
    {"variables", read_variables, offsetof(struct preset_key, variables)},
    {"placeholder", read_text, offsetof(struct preset_key, placeholder)},
    {"auth", read_later, offsetof(struct preset_key, auth)},
    {"access_key", read_companion, offsetof(struct preset_key, companions[PART_ACCESS_KEY])},
    {"session_token", read_companion, offsetof(struct preset_key, companions[PART_SESSION_TOKEN])},
    {0},
};

static bool read_companion(struct loader *loader, const struct node *node, void *slot) {
    return read_mapping(loader, node, "a key", key_keys,
                        *(struct preset_key **)slot = arena_new(&loader->scratch, sizeof(struct preset_key)));
}

static bool read_key(struct loader *loader, const struct node *node, void *slot) {
    struct preset_key key = {0};
    if (!read_mapping(loader, node, "a key", key_keys, &key))
        return false;
    vector_push(&loader->scratch, &((struct preset *)slot)->keys, key);
    return true;
}

static bool read_keys(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_key, slot);
}

bool preset_load(struct loader *loader, const struct preset_file *file, struct preset **preset) {
    static const struct key keys[] = {
        {"keys", read_keys, 0},
        {"public", read_boolean, offsetof(struct preset, is_public)},
        {"mirrors", read_text, offsetof(struct preset, mirrors)},
        {"git", read_text, offsetof(struct preset, git_host)},
        {"env", read_environment, offsetof(struct preset, sandbox.lists[SETTING_VARIABLES])},
        {"passes", read_variables, offsetof(struct preset, sandbox.lists[SETTING_VARIABLES])},
        {"each", read_texts, offsetof(struct preset, each)},
        {"withholds", read_later, offsetof(struct preset, withholds)},
        {"withheld_fields", read_texts, offsetof(struct preset, withheld_fields)},
        {"about", read_text, offsetof(struct preset, about)},
        {"ro", read_texts, offsetof(struct preset, sandbox.lists[SETTING_READ_ONLY])},
        {"allow", read_later, offsetof(struct preset, allow)},
        {0},
    };
    if ((*preset = table_get(&loader->seen, file, SLICE("loaded"))))
        return true;
    *preset = arena_new(&loader->scratch, sizeof **preset);
    (*preset)->name = file->name;
    table_put(&loader->seen, file, SLICE("loaded"), *preset);
    const struct node *root =
        document_parse(&loader->scratch, file->name, slice_of(file->text), loader->error);
    return root && read_mapping(loader, root, "a preset", keys, *preset);
}

bool preset_find(struct loader *loader, const struct node *name, struct preset **preset) {
    const char **names = arena_new(&loader->scratch, (preset_file_count + 1) * sizeof *names);
    for (size_t i = 0; i < preset_file_count; i++)
        names[i] = preset_files[i].name;
    size_t index = 0;
    return read_choice(loader, name, names, &index) && preset_load(loader, &preset_files[index], preset);
}

void placeholder_add(struct loader *loader, struct slice name, const char *value) {
    string_vector *placeholders = &loader->profile->placeholders;
    if (table_get(&loader->seen, placeholders, name))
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
    if (!rest.length && !choose_placeholder(loader, name, &value))
        return false;
    placeholder_add(loader, name, value);
    return true;
}

const char *preset_fill(struct arena *arena, const char *text, const char *slot, const char *value) {
    const char *at = strstr(text, slot);
    return at ? arena_format(arena, "%.*s%s%s", (int)(at - text), text, value, at + strlen(slot)) : text;
}
