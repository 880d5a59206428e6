#include "netpolicy/node/handler.h"

#include "base/file.h"
#include "base/json_writer.h"
#include "netpolicy/values/toml.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#define HANDLER "credproxy"
#define RUNC_TYPE "io.containerd.runc.v2"
#define BEGIN "\n# BEGIN credproxy: `helm uninstall` takes this block out."
#define END "# END credproxy"
#define OUR_FILE "# credproxy made this file.\n"
#define NEW_CONFIG OUR_FILE "version = 2\n"
#define NEW_TEMPLATE OUR_FILE "{{ template \"base\" . }}\n"

enum {
    CONFIG_SIZE_LIMIT = 1024 * 1024
};

struct around_block {
    struct slice head;
    struct slice tail;
};

struct config {
    struct value *root;
    bool is_version_2;
    const char *plugin;
};

static bool read_text(struct arena *arena, const char *path, struct slice *text, struct error *error) {
    AUTO_BUFFER struct buffer content = {0};
    *text = (struct slice){0};
    if (!file_read(path, CONFIG_SIZE_LIMIT, &content, error))
        return errno == ENOENT;
    struct slice read = buffer_slice(&content);
    *text = (struct slice){arena_copy(arena, read.data, read.length), read.length};
    return true;
}

static struct around_block split(struct slice text) {
    const char *begin = text.data ? strstr(text.data, BEGIN) : NULL;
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

static struct value *parse(struct arena *arena, const char *path, struct slice text, struct error *error) {
    struct value *root = value_read_toml(arena, join(arena, split(text), ""), error);
    if (!root)
        error_add_context(error, "%s:%u", path, error->line);
    return root;
}

static bool read_config(struct arena *arena, const char *path, struct config *config, struct error *error) {
    struct slice text;
    if (!read_text(arena, path, &text, error) ||
        !(config->root = parse(arena, path, text.data ? text : SLICE(NEW_CONFIG), error)))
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
    struct slice text;
    const struct value *more = read_text(arena, path, &text, error) ? parse(arena, path, text, error) : NULL;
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

bool handler_plan(struct arena *arena, const struct node_paths *node, bool is_wanted,
                  struct handler_edit *edit, struct error *error) {
    const char *program = arena_format(arena, "%s" NODE_RUNTIME, node->programs);
    struct slice fresh = node->template ? SLICE(NEW_TEMPLATE) : SLICE(NEW_CONFIG);
    struct config config;
    *edit = (struct handler_edit){.path = node->template ? node->template : node->config};
    if (!read_text(arena, edit->path, &edit->before, error))
        return false;
    bool is_understood = read_config(arena, node->config, &config, error);
    struct slice text = edit->before.data ? edit->before : fresh;
    if (is_understood && !node->template)
        text = drop_unmarked(arena, &config, program, text);
    if (!is_wanted) {
        text = join(arena, split(text), "");
        edit->after = slice_equals(text, fresh) ? (struct slice){0} : text;
        return true;
    }
    if (!is_understood || !merge_imports(arena, node->config, &config, error))
        return false;
    if (value_get(runtimes_of(&config), HANDLER))
        return fail(error, "%s has another handler named " HANDLER "; take it out", node->config);
    edit->after = join(arena, split(text), compose_block(arena, &config, program, &edit->real_runtime));
    return !has_inline_table_above(text, config.plugin) ||
           fail(error, "%s has its runtimes in { }, where none can be added; give each a [header]",
                edit->path);
}

bool handler_write(const char *path, struct slice text, struct error *error) {
    if (!text.data)
        return unlink(path) == 0 || fail(error, "cannot remove %s: %m", path);
    AUTO_FREE char *real = realpath(path, NULL); /* a link stays one */
    return file_replace_alike(real ? real : path, text, error);
}
