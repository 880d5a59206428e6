#include "netpolicy/rootfs/home_files.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/mounts/covers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define CONTENTS "/etc/netpolicy/home"

const char *home_files_place(struct arena *arena, const char *path) {
    return strncmp(path, "~/", 2) == 0 ? arena_format(arena, CONTENTS "%s", path + 1) : path;
}

static bool is_link_to(const char *content, const char *path) {
    char text[PATH_MAX];
    ssize_t length = readlink(path, text, sizeof text);
    return length > 0 && slice_equals((struct slice){text, (size_t)length}, slice_of(content));
}

/* A file that is there already is the user's, so it is covered and not replaced. */
static bool cover_existing(const char *content, const char *path, struct error *error) {
    AUTO_CLOSE int source = open(content, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int target = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fstat(target, &status) < 0 || !S_ISREG(status.st_mode))
        return fail(error,
                    "cannot give the sandbox its %s: its home has a link or a folder there; remove that",
                    path);
    return cover_with(source, target) || fail(error, "cannot cover %s: %m", path);
}

/* Any other mount may be the user's own folder of settings, where the link would mislead their program. */
static bool may_hold_link(const struct mounts *mounts, const char *path) {
    bool may = true;
    vector_each (mount, &mounts->user)
        if (path_below(mount->target, path))
            may = mount->is_home && (mount->kind == MOUNT_WRITABLE || mount->is_copied);
    return may;
}

static bool link_one(const struct mounts *mounts, const char *content, const char *path,
                     struct error *error) {
    if (may_hold_link(mounts, path)) {
        if (!folder_make_parent(path, 0700, error))
            return false;
        if (symlink(content, path) < 0 && errno != EEXIST)
            return fail(error, "cannot make the link %s: %m", path);
    }
    return !folder_has(AT_FDCWD, path) || is_link_to(content, path) || cover_existing(content, path, error);
}

bool home_files_link(struct arena *arena, const generated_file_vector *files, const struct mounts *mounts,
                     struct error *error) {
    vector_each (file, files) {
        const char *below = path_below(CONTENTS, file->path);
        if (below && !link_one(mounts, file->path, arena_format(arena, "%s%s", mounts->home, below), error))
            return false;
    }
    return true;
}
