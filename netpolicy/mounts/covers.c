#include "netpolicy/mounts/covers.h"

#include "base/control.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"
#include "base/table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <unistd.h>

void covers_add(struct arena *arena, struct mount *mount, struct cover cover) {
    cover.path = arena_format(arena, "%s", cover.path);
    vector_push(arena, &mount->covers, cover);
}

void covers_add_resolved(struct arena *arena, struct mount *mount, const char *path, enum cover_kind kind) {
    AUTO_FREE char *resolved = realpath(path, NULL);
    const char *below = resolved ? path_below(mount->source, resolved) : NULL;
    if (below && below[0] && (kind == COVER_STAND_IN || mount->kind == MOUNT_WRITABLE))
        covers_add(arena, mount, (struct cover){.kind = kind, .path = below});
}

static int open_below(const char *top, const char *path) {
    AUTO_CLOSE int folder = open(top, O_PATH | O_CLOEXEC);
    return path[0] ? folder_open_below(folder, path, O_PATH, 0) : descriptor_take(&folder);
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

bool cover_with(int source, int target) {
    return bind_mount(source, target, true);
}

bool cover_read_only(int target) {
    return cover_with(target, target);
}

/* The stand-in has the type and the executable bits of the real file, so that `git status` shows no change of
 * mode. */
bool cover_with_stand_in(int workshop, int target, struct slice content) {
    char name[17];
    struct stat status;
    random_hex(name, sizeof name - 1);
    if (fstat(target, &status) < 0)
        return false;
    bool is_special = S_ISSOCK(status.st_mode) || S_ISFIFO(status.st_mode);
    if (S_ISDIR(status.st_mode)
            ? mkdirat(workshop, name, 0555) < 0
            : is_special && mknodat(workshop, name, (status.st_mode & S_IFMT) | 0400, 0) < 0)
        return false;
    bool is_file = !S_ISDIR(status.st_mode) && !is_special;
    mode_t mode = (S_ISREG(status.st_mode) ? status.st_mode & 0111 : 0) | 0444;
    AUTO_CLOSE int made =
        openat(workshop, name, O_CLOEXEC | (is_file ? O_WRONLY | O_CREAT | O_EXCL : O_PATH), mode);
    return made >= 0 && (!is_file || descriptor_write(made, content)) && bind_mount(made, target, true);
}

static bool attach(const struct mount *mount, int workshop, const char *view, const char *gate,
                   const struct cover *cover) {
    AUTO_CLOSE int target = open_below(mount->target, cover->path);
    if (target < 0) /* it is gone, or out of the sandbox's reach too */
        return !cover->is_obeyed && !cover_is_gate(cover) &&
               (errno == ENOENT || (errno == EACCES && mount->kind != MOUNT_WRITABLE));
    if (cover->kind == COVER_READ_ONLY)
        return cover_read_only(target);
    if (cover->kind == COVER_STAND_IN)
        return cover_with_stand_in(workshop, target, cover->content);
    AUTO_FREE char *number = memory_format("/%u", cover->gate_number);
    AUTO_CLOSE int source = cover_is_gate(cover) ? open_below(gate, number) : open_below(view, cover->path);
    return source >= 0 && bind_mount(source, target, false);
}

/* A mount point anywhere in the namespace cannot be renamed or removed. The mount is made in a second view
 * that nobody sees, so the sandbox still has an ordinary folder, into which files can be renamed. */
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

/* The mount has allow_other, since gVisor's file server runs as another user of this namespace. */
static bool mount_gate(const struct mount *user_mount, const char *place, struct error *error) {
    AUTO_FREE char *options =
        memory_format("fd=%d,rootmode=40000,user_id=%u,group_id=%u,allow_other,default_permissions",
                      user_mount->gate_device, geteuid(), getegid());
    if (mkdir(place, 0700) < 0 || mount("netpolicy", place, "fuse", MS_NOSUID | MS_NODEV, options) < 0)
        return fail(error, "cannot mount the gate for %s: %m; --copy needs none", user_mount->source);
    return control_tell(user_mount->gate, "the gate",
                        &(struct control_message){.type = CONTROL_DONE,
                                                  .descriptors = {user_mount->gate_device},
                                                  .descriptor_count = 1},
                        error);
}

/* An image may have anything of that name, but no mount. */
static bool has_workshop(void) {
    struct statx status;
    return statx(AT_FDCWD, COVERS_WORKSHOP, AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static bool make_workshop(struct error *error) {
    return has_workshop() ||
           (folder_make(COVERS_WORKSHOP, 0700, error) &&
            (mount("tmpfs", COVERS_WORKSHOP, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0700") == 0 ||
             fail(error, "cannot mount " COVERS_WORKSHOP ": %m")));
}

bool covers_attach(const struct mount *mount, struct error *error) {
    static unsigned count;
    if (!mount->covers.count)
        return true;
    AUTO_FREE char *view = memory_format(COVERS_WORKSHOP "/view-%u", count);
    AUTO_FREE char *gate = memory_format(COVERS_WORKSHOP "/gate-%u", count++);
    if (!make_workshop(error) || !folder_make(view, 0700, error) ||
        (mount->gate && !mount_gate(mount, gate, error)))
        return false;
    AUTO_CLOSE int workshop = open_below(COVERS_WORKSHOP, "");
    AUTO_CLOSE int whole = open_below(mount->target, "");
    AUTO_CLOSE int place = open_below(view, "");
    if (!bind_mount(whole, place, false))
        return fail(error, "cannot cover parts of %s: %m", mount->source);
    vector_each (cover, &mount->covers)
        if (cover->kind != COVER_PIN && !attach(mount, workshop, view, gate, cover))
            return fail(error, "cannot cover %s%s: %m", mount->source, cover->path);
    AUTO_TABLE struct table pinned = {0};
    vector_each (cover, &mount->covers)
        if (mount->kind == MOUNT_WRITABLE && !cover->may_move && !pin(view, cover, &pinned))
            return fail(error, "cannot pin the folders above %s%s: %m", mount->source, cover->path);
    return true;
}

bool covers_finish(int *workshop, struct error *error) {
    *workshop = has_workshop() ? open_below(COVERS_WORKSHOP, "") : -1;
    return *workshop < 0 || mount("tmpfs", COVERS_WORKSHOP, "tmpfs", MS_RDONLY, "mode=0555") == 0 ||
           fail(error, "cannot cover " COVERS_WORKSHOP ": %m");
}
