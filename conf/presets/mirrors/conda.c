#include "conf/presets/mirrors/conda.h"

#include "base/file.h"
#include "base/json_writer.h"
#include "conf/presets/mirrors/tool_settings.h"

#include <errno.h>
#include <stdlib.h>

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
    static const char *const tools[] = {"micromamba", "mamba", "conda"};
    struct slice answer;
    for (size_t i = 0; !mirror_ask_tool(loader, (const char *[]){tools[i], "info", "--json", NULL}, &answer);
         i++)
        if (errno != ENOENT || i + 1 == COUNT_OF(tools))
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
        if (!add_from_tool(loader, found))
            return false;
    }
    write_settings(loader, found);
    return true;
}
