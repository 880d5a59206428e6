#include "conf/presets/mirrors/mirrors.h"

#include "base/capture.h"
#include "base/file.h"
#include "base/system.h"
#include "conf/model/locations.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TOOL_PATIENCE_MS = 15 * SECONDS,
    EXIT_NOT_FOUND = 127,
};

const char *mirror_url(struct loader *loader, struct slice text) {
    struct slice rest = text;
    bool has_tls = slice_take_prefix_any_case(&rest, SLICE("https://"));
    if (!has_tls && !slice_take_prefix_any_case(&rest, SLICE("http://")))
        return NULL;
    const char *at =
        memrchr(rest.data, '@', slice_take_until(&(struct slice){rest.data, rest.length}, '/').length);
    rest = slice_skip(rest, at ? (size_t)(at + 1 - rest.data) : 0);
    while (rest.length && rest.data[rest.length - 1] == '/')
        rest.length--;
    return arena_format(loader->arena, "%s://%.*s", has_tls ? "https" : "http", SLICE_ARGS(rest));
}

static struct slice keep(struct loader *loader, const struct buffer *content) {
    struct slice text = buffer_slice(content);
    return (struct slice){arena_copy(&loader->scratch, text.data, text.length), text.length};
}

bool mirror_read_settings(struct loader *loader, const char *path, struct slice *text) {
    AUTO_BUFFER struct buffer content = {.is_secret = true};
    vector_push(loader->arena, &loader->policy->consulted, arena_format(loader->arena, "%s", path));
    bool is_read = file_read_optional_text(path, TOOL_SETTINGS_LIMIT, &content, loader->error);
    *text = keep(loader, &content);
    return is_read &&
           (!slice_has(*text, 0) || fail(loader->error, "%s has NUL bytes; save it as UTF-8", path));
}

bool mirror_ask_tool(struct loader *loader, const char *const *arguments, struct slice *text) {
    string_vector command = {0};
    vector_push(&loader->scratch, &command, "/usr/bin/env");
    vector_push(&loader->scratch, &command,
                arena_format(&loader->scratch, "PATH=%s", location_trusted_path(&loader->scratch)));
    for (size_t i = 0; i == 0 || arguments[i - 1]; i++)
        vector_push(&loader->scratch, &command, arguments[i]);

    AUTO_BUFFER struct buffer output = {0};
    struct capture capture;
    if (!capture_start(&capture, command.items, "/", loader->error))
        return false;
    capture.name = arguments[0];
    bool has_answered =
        capture_finish(&capture, TOOL_PATIENCE_MS, TOOL_SETTINGS_LIMIT, &output, loader->error);
    *text = keep(loader, &output);
    errno = capture.status == W_EXITCODE(EXIT_NOT_FOUND, 0) ? ENOENT : 0;
    return errno ? fail(loader->error, "%s is not on PATH", arguments[0]) : has_answered;
}

void mirror_make_file(struct loader *loader, const char *path, struct slice text) {
    struct made_file file = {arena_format(loader->arena, "%s", path),
                             arena_copy(loader->arena, text.data, text.length)};
    vector_push(loader->arena, &loader->profile->files, file);
}

static void add_token(struct loader *loader, struct slice key, struct slice source, struct mirror *mirror) {
    const char *name = arena_format(&loader->scratch, "npmrc:%.*s", SLICE_ARGS(key));
    if (!strstr(name, ":_authToken"))
        mirror->auth = (struct auth){AUTH_HEADER, "Authorization", "Basic "};
    if ((mirror->secret = table_get(&loader->policy->secrets_by_name, NULL, slice_of(name))))
        return;
    struct secret *secret = mirror->secret = secret_add(loader, name);
    if (slice_take_prefix_any_case(&source, SLICE("$"))) {
        secret->kind = SECRET_ENV;
        vector_push(loader->arena, &secret->variables, arena_copy(loader->arena, source.data, source.length));
    } else {
        secret->kind = SECRET_NPMRC;
        secret->file = arena_copy(loader->arena, source.data, source.length);
        secret->field = arena_copy(loader->arena, key.data, key.length);
    }
}

bool mirrors_find(struct loader *loader, const char *tool, mirror_vector *mirrors) {
    static const struct {
        const char *tool;
        finder *find;
    } finders[] = {{"npm", npm_find_mirrors}, {"apt", apt_find_mirrors}, {"conda", conda_find_mirrors}};
    string_vector found = {0};
    for (size_t i = 0; i < COUNT_OF(finders); i++)
        if (strcmp(tool, finders[i].tool) == 0 && !findings_get(loader, tool, finders[i].find, NULL, &found))
            return fail_within(loader->error, "cannot tell where %s downloads from", tool);

    AUTO_TABLE struct table seen = {0};
    vector_each (finding, &found) {
        struct slice rest = slice_of(*finding);
        struct slice url = slice_take_until(&rest, '\n');
        struct slice key = slice_take_until(&rest, '\n');
        if (table_get(&seen, NULL, url))
            continue;
        table_put(&seen, NULL, url, loader);
        struct mirror mirror = {arena_copy(&loader->scratch, url.data, url.length)};
        if (key.length)
            add_token(loader, key, rest, &mirror);
        vector_push(&loader->scratch, mirrors, mirror);
    }
    return mirrors->count || fail(loader->error, "your %s settings name no http:// or https:// source", tool);
}
