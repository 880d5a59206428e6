#include "netpolicy/files/covers.h"

#include "base/file.h"
#include "base/table.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WORKSHOP "/.covers" /* what covers are made from; itself covered at the end */

void covers_add(struct arena *arena, struct mount *mount, struct cover cover) {
    cover.path = arena_format(arena, "%s", cover.path);
    vector_push(arena, &mount->covers, cover);
}

void covers_add_resolved(struct arena *arena, struct mount *mount, const char *path, enum cover_kind kind) {
    AUTO_FREE char *resolved = realpath(path, NULL);
    const char *below = resolved ? path_below(mount->source, resolved) : NULL;
    if (below && below[0] && (kind == COVER_STAND_IN || mount->kind == MOUNT_WRITABLE))
        covers_add(arena, mount, (struct cover){kind, below});
}

bool covers_have(const struct mount *mount, const char *path) {
    vector_each (cover, &mount->covers)
        if (strcmp(cover->path, path) == 0)
            return true;
    return false;
}

static int open_below(const char *top, const char *path) {
    AUTO_CLOSE int folder = open(top, O_PATH | O_CLOEXEC);
    struct open_how how = {O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return path[0] ? (int)syscall(SYS_openat2, folder, path + 1, &how, sizeof how) : descriptor_take(&folder);
}

static bool bind_mount(int source, int target, bool is_read_only) {
    AUTO_CLOSE int tree =
        open_tree(source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY};
    return tree >= 0 &&
           (!is_read_only ||
            mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes) == 0) &&
           move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

static char *next_place(void) {
    static unsigned count;
    return memory_format(WORKSHOP "/%u", count++);
}

/* Of the same type and mode, so that `git status` says the same. */
static int make_stand_in(int target, struct slice content) {
    AUTO_FREE char *path = next_place();
    struct stat status;
    struct error ignored; /* errno says it */
    if (fstat(target, &status) < 0)
        return -1;
    mode_t mode = (status.st_mode & 0111) | 0444;
    bool is_made = S_ISDIR(status.st_mode) ? mkdir(path, 0555) == 0
                   : S_ISSOCK(status.st_mode) || S_ISFIFO(status.st_mode)
                       ? mknod(path, (status.st_mode & S_IFMT) | 0400, 0) == 0
                       : file_write(path, mode, content, &ignored);
    return is_made ? open(path, O_PATH | O_CLOEXEC) : -1;
}

static bool attach(const struct mount *mount, const char *view, const struct cover *cover) {
    AUTO_CLOSE int target = open_below(mount->target, cover->path);
    if (target < 0) /* it is gone, under another cover, or out of the sandbox's reach too */
        return cover->kind != COVER_BIND &&
               (errno == ENOENT || (errno == EACCES && mount->kind != MOUNT_WRITABLE));
    if (cover->kind == COVER_READ_ONLY)
        return bind_mount(target, target, true);
    AUTO_CLOSE int source =
        cover->kind == COVER_BIND ? open_below(view, cover->source) : make_stand_in(target, cover->content);
    return source >= 0 && bind_mount(source, target, cover->kind != COVER_BIND);
}

/* What is a mount point anywhere in the namespace cannot be renamed or removed. Making it one in a view that
 * nobody sees leaves it an ordinary folder, across which files can be renamed. */
static bool pin(const char *view, const struct cover *cover, struct table *pinned) {
    for (size_t end = 1; end <= strlen(cover->path); end++) {
        struct slice part = {cover->path, end};
        if (cover->path[end] != (cover->path[end] || cover->kind != COVER_PIN ? '/' : 0) ||
            table_get(pinned, NULL, part))
            continue;
        table_put(pinned, NULL, part, pinned);
        AUTO_FREE char *path = memory_format("%.*s", SLICE_ARGS(part));
        AUTO_CLOSE int place = open_below(view, path);
        if (place >= 0 ? !bind_mount(place, place, false) : errno != ENOENT)
            return false;
    }
    return true;
}

bool covers_attach(const struct mount *mount, struct error *error) {
    if (!mount->covers.count)
        return true;
    AUTO_FREE char *view = next_place();
    if (!folder_make(view, 0700, error))
        return false;
    AUTO_CLOSE int whole = open_below(mount->target, "");
    AUTO_CLOSE int place = open_below(view, "");
    if (!bind_mount(whole, place, false))
        return fail(error, "cannot cover parts of %s: %m", mount->source);
    vector_each (cover, &mount->covers)
        if (cover->kind != COVER_PIN && !attach(mount, view, cover))
            return fail(error, "cannot cover %s%s: %m", mount->source, cover->path);
    AUTO_TABLE struct table pinned = {0};
    vector_each (cover, &mount->covers)
        if (mount->kind == MOUNT_WRITABLE && !cover->may_move && !pin(view, cover, &pinned))
            return fail(error, "cannot pin the folders above %s%s: %m", mount->source, cover->path);
    return true;
}

bool covers_finish(struct error *error) {
    return access(WORKSHOP, F_OK) < 0 || mount("tmpfs", WORKSHOP, "tmpfs", MS_RDONLY, "mode=0555") == 0 ||
           fail(error, "cannot cover " WORKSHOP ": %m");
}
