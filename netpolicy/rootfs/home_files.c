#include "netpolicy/rootfs/home_files.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/mounts/covers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define CONTENTS "/etc/netpolicy/home"

static bool is_in_home(const char *path) {
    return strncmp(path, "~/", 2) == 0;
}

const char *home_files_place(struct arena *arena, const char *path) {
    return is_in_home(path) ? arena_format(arena, CONTENTS "%s", path + 1) : path;
}

static bool is_link_to(const char *content, int folder, const char *name) {
    char text[PATH_MAX];
    ssize_t length = readlinkat(folder, name, text, sizeof text);
    return length > 0 && slice_equals((struct slice){text, (size_t)length}, slice_of(content));
}

/* The innermost of the user's mounts that has this path of the sandbox's, or NULL. */
static const struct mount *find_mount(const struct mounts *mounts, const char *path) {
    const struct mount *found = NULL;
    vector_each (mount, &mounts->user)
        found = path_below(mount->target, path) ? mount : found;
    return found;
}

static bool check_one(struct arena *arena, const struct mounts *mounts, const char *name,
                      struct notices *notices, struct error *error) {
    const char *inside = arena_format(arena, "%s%s", mounts->home, name + 1);
    const struct mount *mount = find_mount(mounts, inside);
    if (!mount)
        return true;
    const char *path = mount->source;
    struct slice rest = slice_of(path_below(mount->target, inside));
    struct stat status;
    while (lstat(path, &status) == 0) {
        if (!slice_take_prefix(&rest, SLICE("/")) && S_ISREG(status.st_mode)) {
            notices_add(notices, NOTICE_HIDDEN, path, "the sandbox saw a placeholder in its place");
            return true;
        }
        if (!rest.length || !S_ISDIR(status.st_mode))
            return (!rest.length && is_link_to(home_files_place(arena, name), AT_FDCWD, path)) ||
                   fail(error, "cannot give the sandbox its %s: remove %s, which is in the way", name, path);
        struct slice part = slice_first(rest, strcspn(rest.data, "/"));
        path = arena_format(arena, "%s/%.*s", path, SLICE_ARGS(part));
        rest = slice_skip(rest, part.length);
    }
    return true;
}

bool home_files_check(struct arena *arena, const generated_file_vector *files, const struct mounts *mounts,
                      struct notices *notices, struct error *error) {
    vector_each (file, files)
        if (is_in_home(file->path) && !check_one(arena, mounts, file->path, notices, error))
            return false;
    return true;
}

int home_open_parent(const char *home, const char *below, mode_t mode) {
    AUTO_CLOSE int top = open(home, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return top < 0 ? -1 : folder_open_parent(top, below, mode);
}

/* A file that is there already is the user's, so it is covered and not replaced. */
static bool cover_existing(const char *content, int folder, const char *name) {
    AUTO_CLOSE int source = open(content, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int target = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    errno = EEXIST;
    return fstat(target, &status) == 0 && S_ISREG(status.st_mode) && cover_with(source, target);
}

/* Any other mount may be the user's own folder of settings, where the link would mislead their program. */
static bool may_hold_link(const struct mount *mount) {
    return !mount || (mount->is_home && (mount->kind == MOUNT_WRITABLE || mount->is_copied));
}

/* It returns false with errno set. */
static bool link_one(struct arena *arena, const struct mounts *mounts, const char *content,
                     const char *below) {
    bool makes_link = may_hold_link(find_mount(mounts, path_absolute(arena, mounts->home, below)));
    AUTO_CLOSE int folder = home_open_parent(mounts->home, below, makes_link ? 0700 : 0);
    const char *name = path_last_name(arena, below);
    if (makes_link && (folder < 0 || (symlinkat(content, folder, name) < 0 && errno != EEXIST)))
        return false;
    return !folder_has(folder, name) || is_link_to(content, folder, name) ||
           cover_existing(content, folder, name);
}

bool home_files_link(struct arena *arena, const generated_file_vector *files, const struct mounts *mounts,
                     struct error *error) {
    vector_each (file, files) {
        const char *below = path_below(CONTENTS, file->path);
        if (below && !link_one(arena, mounts, file->path, below + 1))
            return fail(error, "cannot give the sandbox its ~%s: %m", below);
    }
    return true;
}
