#include "conf/presets/mirrors/npm.h"

#include "base/file.h"
#include "conf/presets/mirrors/answers.h"
#include "conf/presets/mirrors/npmrc.h"
#include "conf/presets/mirrors/tool_settings.h"

#include <stdlib.h>

#define INSIDE_NPMRC "/etc/npmrc"

struct settings {
    const char *path;
    struct slice text;
    struct buffer inside; /* the npmrc that the sandbox gets */
};

static const char *variable(const char *lower, const char *upper) {
    return slice_of(getenv(lower)).length ? getenv(lower) : getenv(upper);
}

/* Returns NAME if the whole value is ${NAME} or ${NAME?}, and else NULL. */
static const char *variable_in(struct loader *loader, struct slice value) {
    if (!slice_take_prefix(&value, SLICE("${")))
        return NULL;
    struct slice name = slice_take_until(&value, '}');
    name = slice_take_until(&name, '?');
    return value.length ? NULL : arena_copy(&loader->scratch, name.data, name.length);
}

/* As npm does, tries the registry's path and then each shorter one. */
static const char *find_token(struct loader *loader, const struct settings *settings, const char *url) {
    static const char *const endings[] = {"/:_authToken", ":_authToken", "/:_auth", ":_auth"};
    char *place = arena_format(&loader->scratch, "%s/", strstr(url, "//"));
    for (char *slash = NULL; (slash = strrchr(place + 2, '/'));) {
        *slash = 0;
        for (size_t i = 0; i < COUNT_OF(endings); i++) {
            const char *key = arena_format(&loader->scratch, "%s%s", place, endings[i]);
            struct slice value = npmrc_get(settings->text, slice_of(key));
            const char *name = variable_in(loader, value);
            if (name ? slice_of(getenv(name)).length : value.length)
                return arena_format(loader->arena, "%s\n%s\n%s%s", url, key, name ? "$" : "",
                                    name ? name : settings->path);
        }
    }
    return url;
}

static bool add_registry(struct loader *loader, struct settings *settings, struct slice key,
                         struct slice value, string_vector *found) {
    const char *name = variable_in(loader, value);
    const char *url = mirror_url(loader, name ? slice_of(getenv(name)) : value);
    if (!url)
        return fail(loader->error, "its setting `%.*s` is not an http:// or https:// URL", SLICE_ARGS(key));
    if (strstr(url, "${"))
        return fail(loader->error, "in its setting `%.*s`, a ${VARIABLE} must be the whole value",
                    SLICE_ARGS(key));
    vector_push(loader->arena, found, find_token(loader, settings, url));
    buffer_append_format(&settings->inside, "%.*s=%s/\n", SLICE_ARGS(key), url);
    if (key.data[0] != '@') /* yarn, pnpm and bun take the default registry from this variable */
        vector_push(loader->arena, &loader->profile->preset_sandbox.lists[SETTING_VARIABLES],
                    arena_format(loader->arena, "npm_config_registry=%s/", url));
    return true;
}

static bool ask_npm(struct loader *loader, string_vector *urls) {
    struct slice answer;
    if (!mirror_ask_tool(loader, (const char *[]){"npm", "config", "get", "registry", NULL}, &answer))
        return false;
    const char *url = mirror_url(loader, slice_trim(answer));
    if (url)
        vector_push(loader->arena, urls, url);
    return true;
}

/* npm also reads an npmrc of its own, and a global one that is below its prefix unless a setting moves it. */
static bool find_default_registry(struct loader *loader, const struct settings *settings,
                                  struct slice *registry) {
    struct arena *arena = &loader->scratch;
    const char *prefix = variable("npm_config_prefix", "NPM_CONFIG_PREFIX");
    const struct slice moved[] = {
        slice_of(variable("npm_config_globalconfig", "NPM_CONFIG_GLOBALCONFIG")),
        npmrc_get(settings->text, SLICE("globalconfig")),
        prefix ? slice_of(prefix) : npmrc_get(settings->text, SLICE("prefix")),
    };
    struct tool_question question = {"npm", (const char *[]){"npm", "node", NULL},
                                     (const char *[]){"npm_config_", "PREFIX=", NULL}, .ask = ask_npm};
    vector_push(arena, &question.files, settings->path);
    vector_push(arena, &question.files, "/{etc,usr/etc,usr/local/etc}/npmrc");
    vector_push(arena, &question.files, "../{npmrc,etc/npmrc}");
    for (size_t i = 0; i < COUNT_OF(moved); i++) {
        struct slice path = moved[i];
        bool is_in_home = slice_take_prefix(&path, SLICE("~")) || slice_take_prefix(&path, SLICE("${HOME}"));
        if (path.length)
            vector_push(arena, &question.files,
                        arena_format(arena, "%s%.*s%s",
                                     is_in_home && loader->source->home ? loader->source->home : "",
                                     SLICE_ARGS(path), i + 1 == COUNT_OF(moved) ? "/etc/npmrc" : ""));
    }
    string_vector urls = {0};
    bool has_answer = tool_answer(loader, &question, &urls);
    *registry = slice_of(urls.count ? urls.items[0] : "");
    return has_answer;
}

static bool add_registries(struct loader *loader, struct settings *settings, string_vector *found) {
    struct slice registry = slice_of(variable("npm_config_registry", "NPM_CONFIG_REGISTRY"));
    if (!registry.length)
        registry = npmrc_get(settings->text, SLICE("registry"));
    if ((!registry.length && !find_default_registry(loader, settings, &registry)) ||
        !add_registry(loader, settings, SLICE("registry"), slice_trim(registry), found))
        return false;
    struct slice rest = settings->text;
    for (struct slice key, value; npmrc_next(&rest, &key, &value);) {
        struct slice setting = key;
        struct slice scope = slice_take_until(&setting, ':');
        if (slice_take_prefix(&scope, SLICE("@")) && slice_equals(setting, SLICE("registry")) &&
            npmrc_get(settings->text, key).data == value.data && /* only a key's last value counts */
            !add_registry(loader, settings, key, value, found))
            return false;
    }
    return true;
}

bool npm_find_mirrors(struct loader *loader, const void *unused, string_vector *found) {
    const char *chosen = variable("npm_config_userconfig", "NPM_CONFIG_USERCONFIG");
    const char *home = loader->source->home ? loader->source->home : "/";
    struct settings settings = {.path = chosen && *chosen ? path_absolute(&loader->scratch, NULL, chosen)
                                                          : path_absolute(&loader->scratch, home, ".npmrc")};
    bool is_found = mirror_read_settings(loader, settings.path, &settings.text) &&
                    add_registries(loader, &settings, found);
    mirror_make_file(loader, INSIDE_NPMRC, buffer_slice(&settings.inside));
    vector_push(loader->arena, &loader->profile->preset_sandbox.lists[SETTING_VARIABLES],
                "npm_config_globalconfig=" INSIDE_NPMRC);
    buffer_free(&settings.inside);
    return is_found;
}
