#include "conf/presets/mirrors/answers.h"

#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"
#include "conf/presets/mirrors/tool_settings.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    /* A version manager's shim can change what it runs with no sign that we see. */
    AGE_LIMIT_S = 7 * 24 * 60 * 60
};

/* FNV-1a. A variable may hold a token, so only this digest is stored. */
static void mix(uint64_t *digest, struct slice bytes) {
    for (size_t i = 0; i <= bytes.length; i++)
        *digest = (*digest ^ (i < bytes.length ? (uint8_t)bytes.data[i] : 0)) * UINT64_C(0x100000001b3);
}

static void mix_file(uint64_t *digest, const char *path) {
    struct stat status;
    if (stat(path, &status) < 0)
        return;
    mix(digest, slice_of(path));
    mix(digest, SLICE_OF_STRUCT(status.st_ino));
    mix(digest, SLICE_OF_STRUCT(status.st_size));
    mix(digest, SLICE_OF_STRUCT(status.st_ctim));
}

static void mix_matches(uint64_t *digest, const char *pattern) {
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        mix_file(digest, found.gl_pathv[i]);
    globfree(&found);
}

static uint64_t digest_of(struct arena *arena, const struct tool_question *question) {
    uint64_t digest = UINT64_C(0xcbf29ce484222325);
    const char *search_path = location_trusted_path(arena);
    vector_each (pattern, &question->files)
        if ((*pattern)[0] == '/')
            mix_matches(&digest, *pattern);
    for (const char *const *name = question->programs; *name; name++) {
        const char *program = program_find(arena, *name, search_path);
        AUTO_FREE char *real = program ? realpath(program, NULL) : NULL;
        if (!real)
            continue;
        mix_file(&digest, real);
        vector_each (pattern, &question->files)
            if ((*pattern)[0] != '/')
                mix_matches(&digest, path_absolute(arena, path_parent(arena, real), *pattern));
    }
    for (const char *const *prefix = question->variables; *prefix; prefix++)
        for (char **assignment = environ; *assignment; assignment++)
            if (strncasecmp(*assignment, *prefix, strlen(*prefix)) == 0)
                mix(&digest, slice_of(*assignment));
    return digest;
}

static bool recall(struct loader *loader, const char *path, const char *head, string_vector *urls) {
    AUTO_BUFFER struct buffer text = {0};
    struct stat status;
    if (!folder_load_file(AT_FDCWD, path, TOOL_SETTINGS_LIMIT, &text, &status) ||
        llabs((long long)(time(NULL) - status.st_mtime)) > AGE_LIMIT_S)
        return false;
    struct slice rest = buffer_slice(&text);
    if (!slice_take_prefix(&rest, slice_of(head)))
        return false;
    while (rest.length) {
        const char *url = mirror_url(loader, slice_take_until(&rest, '\n'));
        if (url)
            vector_push(loader->arena, urls, url);
    }
    return true;
}

/* The file is in the launcher's state, which no sandbox can write. If it cannot be saved, the next launch
 * asks again. */
static void remember(const char *path, const char *head, const string_vector *urls) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored;
    buffer_append(&text, slice_of(head));
    vector_each (url, urls)
        buffer_append_format(&text, "%s\n", *url);
    if (location_make_launcher_folder(path_parent(&arena, path), &ignored))
        file_replace(path, buffer_slice(&text), &ignored);
}

bool tool_answer(struct loader *loader, const struct tool_question *question, string_vector *urls) {
    struct arena *arena = &loader->scratch;
    const char *state = loader->layer.use == USE_IF_ABLE ? location_launcher_state(arena) : NULL;
    if (!state)
        return question->ask(loader, urls);
    const char *path = arena_format(arena, "%s/mirrors/%s", state, question->topic);
    const char *head =
        arena_format(arena, "netpolicy mirrors 1 %016" PRIx64 "\n", digest_of(arena, question));
    if (recall(loader, path, head, urls))
        return true;
    if (!question->ask(loader, urls))
        return false;
    remember(path, head, urls);
    return true;
}
