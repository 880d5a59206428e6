#include "netpolicy/node/handler.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/json_writer.h"
#include "netpolicy/oci/call.h"
#include "netpolicy/values/toml.h"

#include <glob.h>
#include <unistd.h>

#define HANDLER "credproxy"
#define RUNC_TYPE "io.containerd.runc.v2"
#define BEGIN "\n# BEGIN credproxy: `helm uninstall` takes this block out."
#define END "# END credproxy"
#define OUR_FILE "# credproxy made this file.\n"
#define NEW_CONFIG OUR_FILE "version = 2\n"
#define NEW_TEMPLATE OUR_FILE "{{ template \"base\" . }}\n"

struct around_block {
    struct slice head;
    struct slice tail;
};

struct config {
    struct value *root;
    bool is_version_2;
    const char *plugin;
};

static struct around_block split(struct slice text) {
    const char *begin = strstr(text.data, BEGIN);
    const char *end = begin ? strstr(begin, END) : NULL;
    if (!end)
        return (struct around_block){text};
    struct slice tail = slice_skip(text, (size_t)(end - text.data));
    slice_take_until(&tail, '\n');
    return (struct around_block){slice_first(text, (size_t)(begin - text.data)), tail};
}

static struct slice join(struct arena *arena, struct around_block parts, const char *block) {
    bool joins_lines = !*block && parts.tail.length && !slice_ends_with(parts.head, SLICE("\n"));
    return slice_of(arena_format(arena, "%.*s%s%.*s", SLICE_ARGS(parts.head), joins_lines ? "\n" : block,
                                 SLICE_ARGS(parts.tail)));
}

/* Leaves our block out. A file that is not there counts as one that we would make. */
static struct value *read_settings(struct arena *arena, const char *path, struct error *error) {
    struct file_change file;
    if (!file_change_begin(arena, path, 0, &file, error))
        return NULL;
    struct slice text = slice_of(file.before ? file.before : NEW_CONFIG);
    struct value *root = value_read_toml(arena, join(arena, split(text), ""), error);
    if (!root)
        error_add_context(error, "%s:%u", path, error->line);
    return root;
}

static bool read_config(struct arena *arena, const char *path, struct config *config, struct error *error) {
    if (!(config->root = read_settings(arena, path, error)))
        return false;
    const struct value *version = value_get(config->root, "version");
    uint64_t number = 0;
    if (!version || !slice_to_number(slice_of(version->text), UINT8_MAX, &number) || number < 2)
        return fail(error, "%s must say `version = 2` or `version = 3`", path);
    config->is_version_2 = number == 2;
    config->plugin = number == 2 ? "io.containerd.grpc.v1.cri" : "io.containerd.cri.v1.runtime";
    return true;
}

static struct value *plugin_of(const struct config *config, const struct value *root) {
    return value_get(value_get(root, "plugins"), config->plugin);
}

static struct value *runtimes_of(const struct config *config) {
    return value_get(value_get(plugin_of(config, config->root), "containerd"), "runtimes");
}

static const char *program_of(const struct value *runtime) {
    return value_get_text(value_get(runtime, "options"), "BinaryName");
}

/* containerd 1 takes a plugin's whole table from the last file that has one, and would drop our handler. */
static bool merge_import(struct arena *arena, struct config *config, const char *path, struct error *error) {
    const struct value *more = read_settings(arena, path, error);
    if (!more)
        return false;
    if (config->is_version_2 && plugin_of(config, more))
        return fail(error, "%s has containerd's settings for pods, so set containerd.config to that file",
                    path);
    value_merge(arena, config->root, more, true);
    return true;
}

static bool merge_imports(struct arena *arena, const char *path, struct config *config, struct error *error) {
    const struct value *imports = value_get(config->root, "imports");
    value_vector patterns = imports ? imports->items : (value_vector){0};
    bool is_merged = true;
    vector_each (pattern, &patterns) {
        glob_t found = {0};
        if ((*pattern)->text)
            glob(path_absolute(arena, path_parent(arena, path), (*pattern)->text), 0, NULL, &found);
        for (size_t i = 0; is_merged && i < found.gl_pathc; i++)
            is_merged =
                strcmp(found.gl_pathv[i], path) == 0 || merge_import(arena, config, found.gl_pathv[i], error);
        globfree(&found);
    }
    return is_merged;
}

/* The tables above it get no header, since the file may have theirs already. */
static void write_table(struct arena *arena, const char *name, const struct value *table,
                        struct buffer *out) {
    struct value plain = {VALUE_MAP};
    vector_each (item, &table->items)
        if ((*item)->kind != VALUE_MAP)
            vector_push(arena, &plain.items, *item);
    buffer_append_format(out, "[%s]\n", name);
    value_write_toml(&plain, out);
    vector_each (item, &table->items) {
        if ((*item)->kind != VALUE_MAP)
            continue;
        AUTO_BUFFER struct buffer inner = {0};
        buffer_append_format(&inner, "%s.", name);
        json_write_string(&(struct json_writer){&inner}, (*item)->key);
        write_table(arena, buffer_string(&inner), *item, out);
    }
}

/* Ours is a copy of the node's own, so that the two agree on such things as the cgroup driver. */
static struct value *choose_model(struct arena *arena, const struct config *config) {
    const char *name =
        value_get_text(value_get(plugin_of(config, config->root), "containerd"), "default_runtime_name");
    struct value *model = name ? value_get(runtimes_of(config), name) : NULL;
    if (!slice_equals(slice_of(value_get_text(model, "runtime_type")), SLICE(RUNC_TYPE)))
        model = value_get(runtimes_of(config), "runc");
    model = model && model->kind == VALUE_MAP ? model : value_new(arena, VALUE_MAP, NULL);
    value_put_text(arena, model, "runtime_type", RUNC_TYPE);
    return model;
}

static const char *compose_block(struct arena *arena, const struct config *config, const char *program,
                                 const char **real_runtime) {
    const char *runtimes = arena_format(arena, "plugins.\"%s\".containerd.runtimes", config->plugin);
    AUTO_BUFFER struct buffer block = {0};
    buffer_append(&block, SLICE(BEGIN "\n"));
    struct value *handler = choose_model(arena, config);
    /* containerd 1 forgets its built-in runc once the file names any runtime. */
    if (config->is_version_2 && !runtimes_of(config))
        write_table(arena, arena_format(arena, "%s.runc", runtimes), handler, &block);
    *real_runtime = slice_of(program_of(handler)).length ? program_of(handler) : NULL;
    value_put_text(arena, value_ensure(arena, handler, "options", VALUE_MAP), "BinaryName", program);
    write_table(arena, arena_format(arena, "%s." HANDLER, runtimes), handler, &block);
    return arena_format(arena, "%s" END "\n", buffer_string(&block));
}

/* Some tools write the whole file anew, without its comments. Returns it without our handler. */
static struct slice drop_unmarked(struct arena *arena, const struct config *config, const char *program,
                                  struct slice text) {
    if (!slice_equals(slice_of(program_of(value_get(runtimes_of(config), HANDLER))), slice_of(program)))
        return text;
    value_remove(runtimes_of(config), HANDLER);
    AUTO_BUFFER struct buffer rest = {0};
    value_write_toml(config->root, &rest);
    return slice_of(arena_format(arena, "%s", buffer_string(&rest)));
}

/* TOML forbids adding to such a table, so containerd would not start again. */
static bool has_inline_table_above(struct slice text, const char *plugin) {
    const char *const names[] = {"plugins", plugin, "containerd", "runtimes"};
    while (text.length) {
        struct slice value = slice_trim(slice_take_until(&text, '\n'));
        struct slice key = slice_trim(slice_take_until(&value, '='));
        if (!key.length || key.data[0] == '#' || !slice_equals(slice_first(slice_trim(value), 1), SLICE("{")))
            continue;
        key.length -= slice_ends_with(key, SLICE("\"")) || slice_ends_with(key, SLICE("'"));
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (slice_ends_with(key, slice_of(names[i])))
                return true;
    }
    return false;
}

static const char *new_text(const struct node_paths *node) {
    return node->template ? NEW_TEMPLATE : NEW_CONFIG;
}

/* Gives the text around our block. `config` is NULL if the node's cannot be read. */
static bool begin_change(struct arena *arena, const struct node_paths *node, const struct config *config,
                         struct file_change *change, struct around_block *parts, struct error *error) {
    if (!file_change_begin(arena, node->template ? node->template : node->config, 0644, change, error))
        return false;
    struct slice text = slice_of(change->before ? change->before : new_text(node));
    *parts = split(config && !node->template ? drop_unmarked(arena, config, node_runtime(arena, node), text)
                                             : text);
    return true;
}

/* k3s prefers the template of the newer version, so ours could hide the operator's. */
static bool check_new_file(struct arena *arena, const struct node_paths *node, const char *path,
                           struct error *error) {
    const char *folder = path_parent(arena, path);
    entry_vector entries = {0};
    if (!folder_read_path(arena, folder, &entries))
        return fail(error, "cannot make %s: %m", path);
    vector_each (entry, &entries)
        if (node->template && slice_ends_with(slice_of(entry->name), SLICE(".tmpl")))
            return fail(error, "%s has the template %s already, so set containerd.template to that", folder,
                        entry->name);
    return true;
}

static bool is_taken_by_wrapper(struct arena *arena, const char *runtime, struct error *error) {
    return call_parse(&(struct call){arena}, (char *[]){arena_format(arena, "--runtime=%s", runtime), NULL},
                      error);
}

bool handler_plan_adding(struct arena *arena, const struct node_paths *node, struct file_change *change,
                         const char **real_runtime, struct error *error) {
    struct config config;
    struct around_block parts;
    if (!read_config(arena, node->config, &config, error) ||
        !begin_change(arena, node, &config, change, &parts, error) ||
        (!change->before && !check_new_file(arena, node, change->path, error)) ||
        !merge_imports(arena, node->config, &config, error))
        return false;
    if (value_get(runtimes_of(&config), HANDLER))
        return fail(error, "%s has another handler named " HANDLER "; take it out", node->config);
    if (has_inline_table_above(join(arena, parts, ""), config.plugin))
        return fail(error, "%s has its runtimes in { }, where none can be added; give each a [header]",
                    change->path);
    change->after =
        join(arena, parts, compose_block(arena, &config, node_runtime(arena, node), real_runtime)).data;
    return !*real_runtime || is_taken_by_wrapper(arena, *real_runtime, error) ||
           fail_within(error, "containerd's default runtime");
}

bool handler_plan_removal(struct arena *arena, const struct node_paths *node, struct file_change *change,
                          struct error *error) {
    struct config config;
    struct around_block parts;
    if (!begin_change(arena, node, read_config(arena, node->config, &config, error) ? &config : NULL, change,
                      &parts, error))
        return false;
    struct slice rest = join(arena, parts, "");
    change->after = slice_equals(rest, slice_of(new_text(node))) ? NULL : rest.data;
    return true;
}
