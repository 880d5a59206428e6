#include "conf/presets/mirrors/conda.h"

#include "base/file.h"
#include "base/json_writer.h"
#include "conf/presets/mirrors/answers.h"
#include "conf/presets/mirrors/tool_settings.h"

#include <errno.h>
#include <stdlib.h>

#define SETTINGS_FILES "{.condarc,condarc,condarc.d/*,.mambarc}"

static const char *const tools[] = {"micromamba", "mamba", "conda", NULL};

static const struct node *value_of(const struct node *mapping, const char *key) {
    static const struct node empty = {NODE_EMPTY};
    const struct node *value = mapping->kind == NODE_MAPPING ? mapping_find(mapping, key) : NULL;
    return value ? value : &empty;
}

/* A token in a channel's path, as /t/TOKEN, must reach neither the sandbox nor the log. */
static void add_channel(struct loader *loader, struct slice text, string_vector *found) {
    const char *url = mirror_url(loader, text);
    const char *token = url ? strstr(url, "/t/") : NULL;
    if (token)
        url = arena_format(loader->arena, "%.*s%s", (int)(token - url), url, strchrnul(token + 3, '/'));
    if (url)
        vector_push(loader->arena, found, url);
}

/* False if a channel has only a name, which the file does not resolve. */
static bool add_from_file(struct loader *loader, const struct node *root, string_vector *found) {
    const struct node *alias = value_of(root, "channel_alias");
    const struct node *defaults = value_of(root, "default_channels");
    vector_each (channel, &value_of(root, "channels")->children) {
        const char *name = (*channel)->kind == NODE_TEXT ? (*channel)->text : "nodefaults";
        const struct node *custom = value_of(value_of(root, "custom_channels"), name);
        const struct node *base = custom->kind == NODE_TEXT ? custom : alias;
        if (strchr(name, ':') || name[0] == '/' || strcmp(name, "nodefaults") == 0) {
            add_channel(loader, slice_of(name), found);
        } else if (strcmp(name, "defaults") == 0 && defaults->children.count) {
            vector_each (item, &defaults->children)
                add_channel(loader, slice_of((*item)->text), found);
        } else if (strcmp(name, "defaults") != 0 && base->kind == NODE_TEXT &&
                   mirror_url(loader, slice_of(base->text))) {
            add_channel(loader,
                        slice_of(arena_format(&loader->scratch, "%s/%s",
                                              mirror_url(loader, slice_of(base->text)), name)),
                        found);
        } else {
            return false;
        }
    }
    return found->count > 0;
}

/* The tool lists each channel once for each platform. Every channel has noarch, so only those entries are
 * taken. */
static bool add_from_tool(struct loader *loader, string_vector *found) {
    struct slice answer;
    for (size_t i = 0; !mirror_ask_tool(loader, (const char *[]){tools[i], "info", "--json", NULL}, &answer);
         i++)
        if (errno != ENOENT || !tools[i + 1])
            return errno == ENOENT ? fail(loader->error, "none of micromamba, mamba and conda is on PATH")
                                   : false;
    const struct node *root = document_parse(&loader->scratch, "its `info --json`", answer, loader->error);
    if (!root)
        return false;
    vector_each (channel, &value_of(root, "channels")->children) {
        const char *platform = (*channel)->kind == NODE_TEXT ? strrchr((*channel)->text, '/') : NULL;
        if (platform && strcmp(platform, "/noarch") == 0)
            add_channel(loader, (struct slice){(*channel)->text, (size_t)(platform - (*channel)->text)},
                        found);
    }
    return true;
}

/* The tools join the settings of the system, their root, the user and the active environment. */
static bool add_from_answer(struct loader *loader, const char *users_file, string_vector *found) {
    static const char *const variables[] = {"CONDA_ROOT", "MAMBA_ROOT_PREFIX", "CONDA_PREFIX"};
    struct arena *arena = &loader->scratch;
    const char *home = loader->source->home ? loader->source->home : "";
    const char *config = getenv("XDG_CONFIG_HOME");
    struct tool_question question = {"conda", tools, (const char *[]){"CONDA", "MAMBA", NULL},
                                     .ask = add_from_tool};
    vector_push(arena, &question.files, users_file);
    vector_push(arena, &question.files, "../" SETTINGS_FILES);
    vector_push(arena, &question.files, "/{etc,var/lib}/conda/" SETTINGS_FILES);
    vector_push(
        arena, &question.files,
        arena_format(
            arena,
            "%s/{.,.conda,.mamba,.config/conda,.config/mamba,micromamba,.local/share/mamba}/" SETTINGS_FILES,
            home));
    if (config)
        vector_push(arena, &question.files, arena_format(arena, "%s/{conda,mamba}/" SETTINGS_FILES, config));
    if (getenv("MAMBARC"))
        vector_push(arena, &question.files, getenv("MAMBARC"));
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (getenv(variables[i]))
            vector_push(arena, &question.files,
                        arena_format(arena, "%s/" SETTINGS_FILES, getenv(variables[i])));
    return tool_answer(loader, &question, found);
}

/* Each channel also keeps its short name, for `-c NAME`. */
static void write_settings(struct loader *loader, const string_vector *channels) {
    AUTO_BUFFER struct buffer list = {0};
    AUTO_BUFFER struct buffer names = {0};
    AUTO_TABLE struct table seen = {0};
    vector_each (url, channels) {
        const char *slash = strrchr(strstr(*url, "://") + 3, '/');
        json_write_bytes(&(struct json_writer){&list}, slice_of(*url));
        buffer_append(&list, SLICE(", "));
        if (!slash || table_get(&seen, NULL, slice_of(slash)))
            continue;
        table_put(&seen, NULL, slice_of(slash), loader);
        json_write_bytes(&(struct json_writer){&names}, slice_of(slash + 1));
        buffer_append(&names, SLICE(": "));
        json_write_bytes(&(struct json_writer){&names}, (struct slice){*url, (size_t)(slash - *url)});
        buffer_append(&names, SLICE(", "));
    }
    mirror_make_file(
        loader, "/etc/conda/.condarc",
        slice_of(arena_format(
            &loader->scratch, "channels: [%s\"nodefaults\"]\ncustom_channels: {%.*s}\n", buffer_string(&list),
            (int)(buffer_length(&names) ? buffer_length(&names) - 2 : 0), buffer_string(&names))));
}

bool conda_find_mirrors(struct loader *loader, const void *unused, string_vector *found) {
    const char *chosen = getenv("CONDARC");
    const char *path =
        chosen && *chosen
            ? path_absolute(&loader->scratch, NULL, chosen)
            : path_absolute(&loader->scratch, loader->source->home ? loader->source->home : "/", ".condarc");
    struct slice text;
    const struct node *root = mirror_read_settings(loader, path, &text)
                                  ? document_parse(&loader->scratch, path, text, loader->error)
                                  : NULL;
    if (!root)
        return false;
    if (!add_from_file(loader, root, found)) {
        found->count = 0;
        if (!add_from_answer(loader, path, found))
            return false;
    }
    write_settings(loader, found);
    return true;
}
