#include "netpolicy/survey/placeholders.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/guards/placeholders.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static void note(const struct findings *findings, struct slice below, bool is_ours) {
    AUTO_FREE char *path = memory_format("%s%.*s", findings->mount->source, SLICE_ARGS(below));
    findings_add_fact(findings, (struct fact){.kind = FACT_PLACEHOLDER, .path = path, .number = is_ours});
}

static void keep_from_git(const struct findings *findings, const char *below) {
    struct survey *survey = findings->survey;
    const char *path = arena_format(survey->arena, "%s%s", findings->mount->source, below);
    vector_each (checkout, &findings->checkouts)
        if (path_below((*checkout)->path, path))
            vector_push(survey->arena, &survey->unaddable, path_below((*checkout)->path, path));
}

/* A placeholder is an empty folder where possible, since git passes over those. In place of a settings file
 * git or an agent would refuse a folder, so that gets a file. */
static bool make(int parent, const char *name, bool is_file) {
    if (!is_file)
        return mkdirat(parent, name, 0777) == 0;
    AUTO_CLOSE int file = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return file >= 0 && descriptor_write(file, placeholder_text(name));
}

bool placeholder_make(const struct findings *findings, struct cover *cover, struct error *error) {
    struct arena *arena = findings->survey->arena;
    AUTO_CLOSE int parent = open(findings->mount->source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (struct slice rest = slice_skip(slice_of(cover->path), 1); rest.length;) {
        struct slice part = slice_take_until(&rest, '/');
        struct slice below = {cover->path, (size_t)(part.data + part.length - cover->path)};
        const char *name = arena_copy(arena, part.data, part.length);
        bool is_file = !rest.length && (cover->is_git_settings || slice_ends_with(part, SLICE(".json")));
        bool is_made = !folder_has(parent, name) && make(parent, name, is_file);
        if (!is_made && errno == EROFS)
            cover->path = NULL;
        if (!folder_has(parent, name))
            return !cover->path || fail(error,
                                        "cannot make %s%.*s, to keep the sandbox from putting something "
                                        "there that is obeyed outside: %m",
                                        findings->mount->source, SLICE_ARGS(below));
        bool is_ours = is_made || (is_file && folder_file_equals(parent, name, placeholder_text(name)));
        if (is_ours || !rest.length)
            note(findings, below, is_ours);
        if (is_ours && is_file)
            keep_from_git(findings, cover->path);
        int inner = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        descriptor_close(&parent);
        if ((parent = inner) < 0) {
            cover->path = arena_copy(arena, below.data, below.length);
            return true;
        }
    }
    return true;
}
