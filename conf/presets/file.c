#include "conf/presets/file.h"

#include "conf/loading/values.h"

static value_reader read_part;

static bool read_tools_file(struct loader *loader, const struct node *node, void *slot) {
    static const struct key keys[] = {
        {"in_home", read_text, offsetof(struct tools_file, path)},
        {"folder_variable", read_text, offsetof(struct tools_file, folder_variable)},
        {"field", read_text, offsetof(struct tools_file, field)},
        {"if", read_environment, offsetof(struct tools_file, conditions)},
        {"account", read_text, offsetof(struct tools_file, account)},
        {"renewal", read_text, offsetof(struct tools_file, renewal)},
        {0},
    };
    return read_mapping(loader, node, "a key's file", keys, slot);
}

static bool read_command(struct loader *loader, const struct node *node, void *slot) {
    bool is_read = read_texts(loader, node, slot);
    vector_push(loader->arena, (string_vector *)slot, NULL);
    return is_read;
}

static bool read_files(struct loader *loader, const struct node *node, void *slot) {
    for (size_t i = 0; i < node->children.count; i += 2) {
        struct generated_file file = {0};
        if (!read_text(loader, node->children.items[i], &file.path) ||
            !read_text(loader, node->children.items[i + 1], &file.text))
            return false;
        vector_push(loader->arena, (generated_file_vector *)slot, file);
    }
    return true;
}

static const struct key key_keys[] = {
    {"variables", read_variables, offsetof(struct preset_key, variables)},
    {"file", read_tools_file, offsetof(struct preset_key, file)},
    {"command", read_command, offsetof(struct preset_key, command)},
    {"command_name", read_text, offsetof(struct preset_key, command_name)},
    {"how", read_text, offsetof(struct preset_key, how)},
    {"claims", read_text, offsetof(struct preset_key, claims)},
    {"files", read_files, offsetof(struct preset_key, files)},
    {"allow", keep_node, offsetof(struct preset_key, allow)},
    {"placeholder", read_text, offsetof(struct preset_key, placeholder)},
    {"auth", keep_node, offsetof(struct preset_key, auth)},
    {"access_key", read_part, offsetof(struct preset_key, parts[PART_ACCESS_KEY])},
    {"session_token", read_part, offsetof(struct preset_key, parts[PART_SESSION_TOKEN])},
    {0},
};

static bool read_part(struct loader *loader, const struct node *node, void *slot) {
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
        {"with_image", read_texts, offsetof(struct preset, with_image)},
        {"git", read_text, offsetof(struct preset, git_host)},
        {"env", read_environment, offsetof(struct preset, sandbox.lists[SETTING_VARIABLES])},
        {"passes", read_variables, offsetof(struct preset, sandbox.lists[SETTING_VARIABLES])},
        {"each", read_texts, offsetof(struct preset, each)},
        {"withholds", keep_node, offsetof(struct preset, withholds)},
        {"withheld_fields", read_texts, offsetof(struct preset, withheld_fields)},
        {"about", read_text, offsetof(struct preset, about)},
        {"ro", read_texts, offsetof(struct preset, sandbox.lists[SETTING_READ_ONLY])},
        {"allow", keep_node, offsetof(struct preset, allow)},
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
    size_t index = 0;
    return read_choice(loader, name, preset_names(&loader->scratch), &index) &&
           preset_load(loader, &preset_files[index], preset);
}

const char *preset_substitute(struct arena *arena, const char *text, const char *marker, const char *value) {
    const char *at = strstr(text, marker);
    return at ? arena_format(arena, "%.*s%s%s", (int)(at - text), text, value, at + strlen(marker)) : text;
}

bool preset_rules_mention(const struct preset *preset, const char *key) {
    vector_each (rule, &preset->allow->children)
        if (mapping_find(*rule, key))
            return true;
    return false;
}

bool preset_signs_for_aws(const struct preset *preset) {
    return preset->keys.count && preset->keys.items[0].parts[PART_ACCESS_KEY];
}
