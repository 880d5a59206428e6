#include "netpolicy/rootfs/layers.h"

#include "base/file.h"
#include "base/folder.h"
#include "init/protocol.h"
#include "netpolicy/limits/limits.h"
#include "netpolicy/mounts/covers.h"
#include "netpolicy/runtimes/gvisor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/xattr.h>
#include <unistd.h>

#define LAYERS_IMAGE "/.layers/image"
#define MIDDLE "/.layers/middle"
#define WRITABLE LAYERS_STORE "/writable"
#define WORK LAYERS_STORE "/work"

enum {
    OWN_FILES_SIZE = 64 * 1024 * 1024,
};

/* What to do if the image has something other than a folder where one is wanted. */
enum clash {
    CLASH_HIDE,
    CLASH_FAIL,
};

static const struct {
    const char *path;
    mode_t mode;
} fixed_folders[] = {
    {"/dev", 0755}, {"/proc", 0555},         {"/sys", 0555},     {"/tmp", 01777},
    {"/run", 0755}, {IMAGE_OWN_FILES, 0755}, {IMAGE_HOME, 0700}, {SANDBOX_WORKSPACE, 0755},
};

bool layers_are_locked(const struct sandbox_settings *settings) {
    return settings->amounts[AMOUNT_NOEXEC] == NOEXEC_ON || settings->lists[SETTING_COMMANDS].count;
}

static bool mount_limited(const char *path, uint64_t size, struct error *error) {
    AUTO_FREE char *options = limits_tmpfs_options("0755", size);
    return folder_make(path, 0755, error) &&
           (mount("tmpfs", path, "tmpfs", MS_NOSUID | MS_NODEV, options) == 0 ||
            fail(error, "cannot mount tmpfs on %s: %m", path));
}

/* Without attributes an overlay still mounts, but then fails to remove or rename many folders. */
static bool check_attributes(bool is_in_memory, struct error *error) {
    if (setxattr(LAYERS_STORE, "user.netpolicy", "", 0, 0) == 0)
        return true;
    if (errno == ENOTSUP && is_in_memory)
        return fail(error,
                    "limiting the size of an image's root needs Linux 6.6 or later; on this kernel add "
                    "--root-size unlimited, which keeps the root on disk");
    return fail(error, "cannot set an extended attribute %s, as a writable root must: %m",
                is_in_memory ? "in memory" : "in the folder of images");
}

const char *layers_place_of(struct arena *arena, size_t index, size_t part_count) {
    return part_count == 1 ? LAYERS_IMAGE : arena_format(arena, LAYERS_IMAGE "-%zu", index);
}

/* `start` has the options up to the image's own layers. */
static bool mount_overlay(const char *path, const char *start, size_t part_count, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer options = {0};
    for (size_t i = 0; i < part_count; i++)
        buffer_append_format(&options, "%s%s", i ? ":" : start, layers_place_of(&arena, i, part_count));
    return folder_make(path, 0755, error) &&
           (mount("overlay", path, "overlay", MS_NOSUID | MS_NODEV, buffer_string(&options)) == 0 ||
            fail(error, "cannot mount the image as an overlay: %m"));
}

bool layers_begin(const struct sandbox_settings *settings, size_t part_count, struct error *error) {
    /* The set-up looks at the image as a whole. */
    if (part_count > 1 && !mount_overlay(LAYERS_IMAGE, "userxattr,lowerdir=", part_count, error))
        return false;
    uint64_t size = limits_root_size(settings);
    return (!size || mount_limited(LAYERS_STORE, size, error)) && check_attributes(size, error) &&
           mount_limited(IMAGE_OWN_FILES, OWN_FILES_SIZE, error) && folder_make(WRITABLE, 0755, error) &&
           folder_make(WORK, 0700, error) && folder_make(MIDDLE, 0755, error);
}

/* Follows no link on the way, nor at the end. */
static bool look_in_image(const char *path, struct stat *status) {
    AUTO_CLOSE int image = open(LAYERS_IMAGE, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int found = folder_open_below(image, path, O_PATH | O_NOFOLLOW, 0);
    return found >= 0 && fstat(found, status) == 0;
}

bool layers_image_has(const char *path) {
    struct stat status;
    return look_in_image(path, &status);
}

static bool add_parent(const char *path, enum clash clash, struct error *error);

/* A folder of the overlay has the owner and mode of its highest layer, so the image's are copied. */
static bool add_folder(const char *path, mode_t mode, enum clash clash, struct error *error) {
    AUTO_FREE char *own = memory_format(MIDDLE "%s", path);
    struct stat status;
    if (access(own, F_OK) == 0)
        return true;
    if (!add_parent(path, clash, error))
        return false;
    bool is_in_image = look_in_image(path, &status);
    if (is_in_image && !S_ISDIR(status.st_mode) && clash == CLASH_FAIL)
        return fail(error, "in the image, %s is %s", path, S_ISLNK(status.st_mode) ? "a link" : "a file");
    if (!is_in_image || !S_ISDIR(status.st_mode))
        status = (struct stat){.st_mode = mode};
    return (mkdir(own, status.st_mode & ALLPERMS) == 0 &&
            (!(status.st_uid | status.st_gid) || lchown(own, status.st_uid, status.st_gid) == 0) &&
            (!(status.st_mode & (S_ISGID | S_IWGRP | S_IWOTH)) ||
             chmod(own, status.st_mode & ALLPERMS) == 0)) ||
           fail(error, "cannot make the folder %s: %m", path);
}

static bool add_parent(const char *path, enum clash clash, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    return add_folder(path_parent(&arena, path), 0755, clash, error);
}

bool layers_add_link(const char *text, const char *path, struct error *error) {
    AUTO_FREE char *own = memory_format(MIDDLE "%s", path);
    return add_parent(path, CLASH_HIDE, error) &&
           (symlink(text, own) == 0 || fail(error, "cannot make the link %s: %m", path));
}

/* Were the file itself in the middle layer, a chmod or an append would copy it to the writable one. */
bool layers_add_file(const char *path, mode_t mode, struct slice content, struct error *error) {
    AUTO_FREE char *own = memory_format(IMAGE_OWN_FILES "%s", path);
    return folder_make_parent(own, 0755, error) && file_write(own, mode, content, error) &&
           layers_add_link(own, path, error);
}

/* A link on the way is refused. To follow it would let the image choose the place, and to hide it could hide
 * all of /lib. */
static bool add_place(const char *path, bool is_folder, struct error *error) {
    AUTO_FREE char *own = memory_format(MIDDLE "%s", path);
    if (!add_parent(path, CLASH_FAIL, error))
        return false;
    return is_folder ? add_folder(path, 0755, CLASH_HIDE, error)
                     : mknod(own, S_IFREG | 0644, 0) == 0 || errno == EEXIST ||
                           fail(error, "cannot make the file %s: %m", path);
}

static bool is_in_other_mount(const mount_vector *mounts, const char *path, const struct mount *own) {
    vector_each (other, mounts)
        if (other != own && path_below(other->target, path) && (!own || other < own))
            return true;
    return false;
}

static bool add_places(const mount_vector *mounts, struct error *error) {
    for (size_t i = 0; i < COUNT_OF(fixed_folders); i++)
        if (!add_folder(fixed_folders[i].path, fixed_folders[i].mode, CLASH_HIDE, error))
            return false;
    vector_each (mount, mounts) {
        if (mount->covers.count && !add_place(COVERS_WORKSHOP, true, error))
            return false;
        if (!is_in_other_mount(mounts, mount->target, mount) &&
            !add_place(mount->target, S_ISDIR(mount->status.st_mode), error))
            return fail_within(error, "cannot mount anything on %s, so name another place, as PATH:INSIDE",
                               mount->target);
    }
    return true;
}

/* A failure shows when the command cannot enter it. If a link is on the way, the command follows that. */
static void add_working_directory(const char *path) {
    struct error ignored;
    if (path_below("/tmp", path))
        folder_make(path, 0755, &ignored);
    else if (!layers_image_has(path))
        add_folder(path, 0755, CLASH_FAIL, &ignored);
}

/* Shows what the plain root has at the path in the overlay too. */
static bool show(const char *path, uint64_t attributes, struct error *error) {
    AUTO_FREE char *place = memory_format(IMAGE_ROOT "%s", path);
    return (mount(path, place, NULL, MS_BIND | MS_REC, NULL) == 0 &&
            (!attributes || mount_setattr(AT_FDCWD, place, 0, &(struct mount_attr){.attr_set = attributes},
                                          sizeof(struct mount_attr)) == 0)) ||
           fail(error, "cannot mount %s in the image: %m", path);
}

/* The root of a user namespace may change some of its settings with no capability, such as the limits on
 * shared memory. So /proc/sys is read-only. */
static bool show_kernel(struct error *error) {
    return show("/dev", MOUNT_ATTR_RDONLY, error) && show("/proc", 0, error) &&
           show("/proc/sys", MOUNT_ATTR_RDONLY, error) &&
           (access("/sys", F_OK) < 0 || show("/sys", MOUNT_ATTR_RDONLY, error));
}

static bool keep_writable(const char *path, uint64_t attributes, struct error *error) {
    AUTO_FREE char *place = memory_format(IMAGE_ROOT "%s", path);
    return (mount(place, place, NULL, MS_BIND, NULL) == 0 &&
            mount_setattr(AT_FDCWD, place, 0, &(struct mount_attr){.attr_set = attributes},
                          sizeof(struct mount_attr)) == 0) ||
           fail(error, "cannot keep %s writable: %m", path);
}

bool layers_mount(const struct sandbox_settings *settings, size_t part_count, const mount_vector *mounts,
                  const char *working_directory, struct error *error) {
    bool is_guest = gvisor_is_chosen(settings);
    bool is_locked = layers_are_locked(settings);
    if (!add_places(mounts, error) ||
        (is_guest && (!add_place(GVISOR_FOLDER, true, error) || !add_place(SANDBOX_INIT, false, error))))
        return false;
    if (!is_in_other_mount(mounts, working_directory, NULL))
        add_working_directory(working_directory);
    /* The layer is thrown away, so `volatile` spares it every sync. */
    if (!mount_overlay(IMAGE_ROOT,
                       "userxattr,volatile,upperdir=" WRITABLE ",workdir=" WORK ",lowerdir=" MIDDLE ":",
                       part_count, error))
        return false;
    for (const char *const *folder = image_private_folders; is_locked && *folder; folder++)
        if (!keep_writable(*folder, settings->amounts[AMOUNT_NOEXEC] == NOEXEC_ON ? MOUNT_ATTR_NOEXEC : 0,
                           error))
            return false;
    return show(IMAGE_OWN_FILES, is_locked ? MOUNT_ATTR_RDONLY : 0, error) && show("/tmp", 0, error) &&
           (is_guest ? show(SANDBOX_INIT, MOUNT_ATTR_RDONLY, error) : show_kernel(error));
}

int layers_open_writable(struct error *error) {
    int layer = open(WRITABLE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (layer < 0)
        error_set(error, "cannot open the writable layer: %m");
    return layer;
}
