#include "conf/presets/mirrors/tool_settings.h"

#include "base/capture.h"
#include "base/file.h"
#include "base/system.h"
#include "conf/model/locations.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TOOL_TIMEOUT_MS = 15 * SECONDS,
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

static struct slice copy_to_scratch(struct loader *loader, const struct buffer *content) {
    struct slice text = buffer_slice(content);
    return (struct slice){arena_copy(&loader->scratch, text.data, text.length), text.length};
}

bool mirror_read_settings(struct loader *loader, const char *path, struct slice *text) {
    AUTO_BUFFER struct buffer content = {.is_secret = true};
    vector_push(loader->arena, &loader->policy->tool_settings_paths, arena_format(loader->arena, "%s", path));
    bool is_read = file_read_optional_text(path, TOOL_SETTINGS_LIMIT, &content, loader->error);
    *text = copy_to_scratch(loader, &content);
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
        capture_finish(&capture, TOOL_TIMEOUT_MS, TOOL_SETTINGS_LIMIT, &output, loader->error);
    *text = copy_to_scratch(loader, &output);
    errno = capture.status == W_EXITCODE(EXIT_NOT_FOUND, 0) ? ENOENT : 0;
    return errno ? fail(loader->error, "%s is not on PATH", arguments[0]) : has_answered;
}

void mirror_make_file(struct loader *loader, const char *path, struct slice text) {
    struct generated_file file = {arena_format(loader->arena, "%s", path),
                                  arena_copy(loader->arena, text.data, text.length)};
    vector_push(loader->arena, &loader->profile->files, file);
}
