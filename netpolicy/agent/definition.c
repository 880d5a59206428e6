#include "netpolicy/agent/definition.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/spelling.h"
#include "conf/loading/values.h"
#include "conf/model/locations.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FILE_LIMIT = 1024 * 1024,
    NAME_LIMIT = 40, /* a sandbox's name is made from it */
};

#define ENDING ".yaml"

static bool is_name(struct slice name) {
    return slice_is_word(name, "-_") && name.data[0] != '-' && name.length <= NAME_LIMIT;
}

static const struct preset_file *find_built_in(const char *name) {
    for (size_t i = 0; i < agent_file_count; i++)
        if (strcmp(agent_files[i].name, name) == 0)
            return &agent_files[i];
    return NULL;
}

string_vector agent_names(struct arena *arena) {
    entry_vector own = {0};
    entry_vector all = {0};
    const char *folder = location_agents(arena);
    if (folder)
        folder_read_path(arena, folder, &own);
    vector_each (entry, &own) {
        const char *name = arena_copy(arena, entry->name, strcspn(entry->name, "."));
        if (strcmp(entry->name + strlen(name), ENDING) == 0 && is_name(slice_of(name)) &&
            !find_built_in(name))
            vector_push(arena, &all, (struct entry){name});
    }
    for (size_t i = 0; i < agent_file_count; i++)
        vector_push(arena, &all, (struct entry){agent_files[i].name});
    entries_sort(&all);
    string_vector names = {0};
    vector_each (entry, &all)
        vector_push(arena, &names, entry->name);
    vector_push(arena, &names, NULL);
    names.count--;
    return names;
}

static bool read_home_path(struct loader *loader, const struct node *node, void *slot) {
    if (!expect_text(loader, node))
        return false;
    const char *written = node->text + (strncmp(node->text, "~/", 2) == 0 ? 2 : 0);
    const char *tidy = path_tidy(loader->arena, arena_format(loader->arena, "/%s", written), false);
    if (written[0] == '/' || !tidy || !tidy[1])
        return reject(loader, node, "'%s' must be a path below the home folder, such as .config/tool",
                      node->text);
    *(const char **)slot = tidy + 1;
    return true;
}

static bool read_copied_path(struct loader *loader, const struct node *node, void *slot) {
    const char *path = NULL;
    if (!read_home_path(loader, node, &path))
        return false;
    vector_push(loader->arena, (string_vector *)slot, path);
    return true;
}

static bool read_copied(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_copied_path, slot);
}

static bool read_preset(struct loader *loader, const struct node *node, void *slot) {
    size_t index = 0;
    return read_choice(loader, node, preset_names(&loader->scratch), &index) &&
           read_texts(loader, node, slot);
}

static bool read_presets(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_preset, slot);
}

static bool keep_mapping(struct loader *loader, const struct node *node, void *slot) {
    return (node->kind == NODE_MAPPING || reject(loader, node, "this must be a mapping of `key: value`")) &&
           keep_node(loader, node, slot);
}

static bool read_settings_rule(struct loader *loader, const struct node *node, void *slot) {
    static const struct key keys[] = {
        {"file", read_home_path, offsetof(struct settings_rule, file)},
        {"keep", read_texts, offsetof(struct settings_rule, kept)},
        {"drop", read_texts, offsetof(struct settings_rule, dropped)},
        {"servers", read_texts, offsetof(struct settings_rule, servers)},
        {"defaults", keep_mapping, offsetof(struct settings_rule, defaults)},
        {"set", keep_mapping, offsetof(struct settings_rule, forced)},
        {"local_servers", keep_mapping, offsetof(struct settings_rule, for_local_servers)},
        {0},
    };
    struct settings_rule rule = {0};
    if (!read_mapping(loader, node, "an item of settings", keys, &rule))
        return false;
    if (!rule.file)
        return reject(loader, node, "an item of settings needs a `file`");
    vector_push(loader->arena, &((struct agent *)slot)->settings, rule);
    return true;
}

static bool read_settings(struct loader *loader, const struct node *node, void *slot) {
    return read_each(loader, node, read_settings_rule, slot);
}

static bool read_moved(struct loader *loader, const struct node *node, void *slot) {
    if (!keep_mapping(loader, node, slot))
        return false;
    for (size_t i = 1; i < node->children.count; i += 2) {
        const struct node *place = node->children.items[i];
        if (!expect_text(loader, place))
            return false;
        if (place->text[0] != '$')
            return reject(loader, place, "'%s' must start with a variable, as in $TOOL_HOME/settings",
                          place->text);
    }
    return true;
}

static bool read_written(struct loader *loader, const struct node *node, void *slot) {
    const struct node *files = NULL;
    if (!keep_mapping(loader, node, &files))
        return false;
    for (size_t i = 0; i < files->children.count; i += 2) {
        struct generated_file file;
        if (!read_home_path(loader, files->children.items[i], &file.path) ||
            !read_text(loader, files->children.items[i + 1], &file.text))
            return false;
        vector_push(loader->arena, (generated_file_vector *)slot, file);
    }
    return true;
}

static const struct key agent_keys[] = {
    {"like"},
    {"about", read_text, offsetof(struct agent, about)},
    {"command", read_texts, offsetof(struct agent, command)},
    {"installed_at", read_home_path, offsetof(struct agent, installed_at)},
    {"resume", read_text, offsetof(struct agent, resume)},
    {"presets", read_presets, offsetof(struct agent, presets)},
    {"providers", read_presets, offsetof(struct agent, providers)},
    {"downloads", read_presets, offsetof(struct agent, downloads)},
    {"allow", keep_node, offsetof(struct agent, allow)},
    {"quiet", read_texts, offsetof(struct agent, quiet)},
    {"env", read_environment, offsetof(struct agent, variables)},
    {"passes", read_variables, offsetof(struct agent, variables)},
    {"moved", read_moved, offsetof(struct agent, moved)},
    {"copy", read_copied, offsetof(struct agent, copied)},
    {"write", read_written, offsetof(struct agent, written)},
    {"settings", read_settings, 0},
    {0},
};

/* Returns the file's mapping, with each key that it lacks from the built-in agent that `like` names. */
static const struct node *inherit(struct loader *loader, const struct node *own) {
    const struct node *like = own->kind == NODE_MAPPING ? mapping_find(own, "like") : NULL;
    if (!like)
        return own;
    const struct preset_file *file = like->kind == NODE_TEXT ? find_built_in(like->text) : NULL;
    if (!file) {
        reject(loader, like, "`like` must name a built-in agent, such as %s", agent_files[0].name);
        return NULL;
    }
    const struct node *base = document_parse(loader->arena, file->name, slice_of(file->text), loader->error);
    struct node *merged = arena_new(loader->arena, sizeof *merged);
    *merged = (struct node){.kind = NODE_MAPPING, .place = own->place};
    vector_each (child, &own->children)
        vector_push(loader->arena, &merged->children, *child);
    for (size_t i = 0; i < base->children.count; i++)
        if (!mapping_find(own, base->children.items[i & ~(size_t)1]->text))
            vector_push(loader->arena, &merged->children, base->children.items[i]);
    return merged;
}

static bool parse(struct arena *arena, struct agent *agent, struct error *error) {
    struct loader loader = {.arena = arena, .error = &(struct error){""}};
    const struct node *root =
        document_parse(arena, agent->source ? agent->source : agent->name, agent->text, loader.error);
    root = root ? inherit(&loader, root) : NULL;
    keep_going(&loader, root && read_mapping(&loader, root, "an agent", agent_keys, agent));
    bool is_read = !loader.problems.count || fail(error, "%s", loader.problems.items[0].text);
    loader_free(&loader);
    return is_read &&
           (agent->command.count || fail(error, "%s: an agent needs a `command`, or `like`", agent->source));
}

bool agent_load(struct arena *arena, const char *name, struct agent *agent, struct error *error) {
    *agent = (struct agent){.name = name, .about = ""};
    const char *folder = location_agents(arena);
    const char *own =
        folder && is_name(slice_of(name)) ? arena_format(arena, "%s/%s" ENDING, folder, name) : NULL;
    const struct preset_file *file = find_built_in(name);
    if (own && folder_has(AT_FDCWD, own)) {
        AUTO_BUFFER struct buffer text = {0};
        if (!file_read(own, FILE_LIMIT, &text, error))
            return false;
        agent->source = own;
        agent->text = (struct slice){arena_copy(arena, buffer_slice(&text).data, buffer_length(&text)),
                                     buffer_length(&text)};
    } else if (file) {
        agent->text = slice_of(file->text);
    } else {
        return fail(error, "there is no agent '%s' in `netpolicy agents` or %s%s", name,
                    folder ? location_shorten(arena, folder) : "your settings",
                    spelling_suggest(arena, name, agent_names(arena).items));
    }
    return parse(arena, agent, error);
}

const char *agent_host_path(struct arena *arena, const struct agent *agent, const char *path) {
    for (size_t i = 0; agent->moved && i < agent->moved->children.count; i += 2) {
        const char *below = path_below(agent->moved->children.items[i]->text, path);
        const char *place = agent->moved->children.items[i + 1]->text + 1;
        const char *folder = getenv(arena_copy(arena, place, strcspn(place, "/")));
        const char *moved = below && folder && folder[0] == '/'
                                ? arena_format(arena, "%s%s%s", folder, strchrnul(place, '/'), below)
                                : NULL;
        if (moved)
            return path_tidy(arena, moved, true);
    }
    return path_tidy(arena, path_absolute(arena, location_home(arena), path), true);
}
