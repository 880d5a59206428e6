#include "netpolicy/rootfs/packaged.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/walk.h"
#include "conf/model/locations.h"
#include "netpolicy/host/stamps.h"
#include "netpolicy/rootfs/md5.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define PACKAGE_LIST "/var/lib/dpkg/status"
#define COPIES_INSIDE "/.etc"

enum {
    FORMAT_VERSION = 2,
    LIST_SIZE_LIMIT = 256 * 1024 * 1024,
    FILE_SIZE_LIMIT = 4 * 1024 * 1024,
};

static const char *const left_out[] = {
    /* A site's own package may bring credentials to these. */
    "apt",
    "conda",
    "containers",
    "credproxy",
    "default",
    "docker",
    "environment*",
    "gemrc",
    "gitconfig",
    "*netrc",
    "npmrc",
    "pip.conf",
    "profile*",
    "ssh",
    "ssl",
    "uv",
    /* These configure the machine's own services, and each link would add to the time of a launch. */
    "apparmor*",
    "cron*",
    "dbus-1",
    "dhcp",
    "grub.d",
    "init.d",
    "kernel",
    "log*",
    "modprobe.d",
    "network",
    "pam.*",
    "rsyslog*",
    "security",
    "selinux",
    "skel",
    "sudo*",
    "sysctl*",
    "systemd",
    "udev",
    "ufw",
    "update-motd.d",
    /* These are mounted whole. */
    "alternatives",
    "fonts",
    "groff",
    "ld.so.conf.d",
    "terminfo",
};

static bool is_left_out(struct arena *arena, const char *path) {
    const char *top = arena_copy(arena, path + 1, strcspn(path + 1, "/"));
    for (size_t i = 0; i < COUNT_OF(left_out); i++)
        if (fnmatch(left_out[i], top, 0) == 0)
            return true;
    return false;
}

static bool is_open_to_everyone(struct arena *arena, const char *path) {
    struct stat status;
    return strcmp(path, "/") == 0 ||
           (lstat(path, &status) == 0 && !S_ISLNK(status.st_mode) && (status.st_mode & S_IROTH) &&
            is_open_to_everyone(arena, path_parent(arena, path)));
}

/* dpkg lists a package's settings as " /etc/PATH DIGEST". False only if a copy cannot be written. */
static bool copy_if_as_shipped(const char *draft, struct slice line, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer content = {0};
    struct slice name = slice_take_word(&line, " ");
    const char *path = path_tidy(&arena, arena_copy(&arena, name.data, name.length), false);
    const char *below = path ? path_below("/etc", path) : NULL;
    struct stat status;
    char digest[MD5_DIGITS + 1];
    if (!below || !below[0] || is_left_out(&arena, below) || !is_open_to_everyone(&arena, path) ||
        !folder_load_file(AT_FDCWD, path, FILE_SIZE_LIMIT, &content, &status))
        return true;
    md5_hex(buffer_slice(&content), digest);
    const char *copy = arena_format(&arena, "%s%s", draft, below);
    return !slice_equals(slice_take_word(&line, " "), slice_of(digest)) ||
           (folder_make_parent(copy, 0755, error) &&
            file_write(copy, (status.st_mode & 0111) | 0644, buffer_slice(&content), error));
}

static bool make_copies(const char *draft, struct error *error) {
    AUTO_BUFFER struct buffer list = {0};
    mode_t mask = umask(022);
    bool is_made = folder_make(draft, 0755, error) && file_read(PACKAGE_LIST, LIST_SIZE_LIMIT, &list, error);
    for (struct slice rest = buffer_slice(&list); rest.length && is_made;) {
        struct slice line = slice_take_until(&rest, '\n');
        is_made = !slice_equals(slice_first(line, strlen(" /etc/")), SLICE(" /etc/")) ||
                  copy_if_as_shipped(draft, line, error);
    }
    umask(mask);
    return is_made;
}

static void remove_unused(struct arena *arena, int store) {
    entry_vector entries = folder_list(arena, store);
    vector_each (entry, &entries) {
        AUTO_CLOSE int copies = folder_open(store, entry->name);
        if (flock(copies, LOCK_EX | LOCK_NB) == 0)
            folder_remove(store, entry->name);
    }
}

/* The shared lock keeps the copies from being removed while a sandbox uses them. */
static int hold_copies(const char *path, struct stat *status) {
    AUTO_CLOSE int copies = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return copies >= 0 && flock(copies, LOCK_SH) == 0 && fstat(copies, status) == 0 && status->st_nlink
               ? descriptor_take(&copies)
               : -1;
}

static int renew_copies(struct arena *arena, const char *path, struct stat *status) {
    struct error ignored;
    const char *folder = path_parent(arena, path);
    const char *draft = path_absolute(arena, folder, "draft");
    AUTO_CLOSE int store = location_make_launcher_folder(folder, &ignored)
                               ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                               : -1;
    if (store < 0 || flock(store, LOCK_EX) < 0)
        return -1;
    if (access(path, F_OK) < 0) { /* if it exists, another launcher has made the copies meanwhile */
        remove_unused(arena, store);
        if (!make_copies(draft, &ignored) || rename(draft, path) < 0)
            folder_remove(store, "draft");
    }
    return hold_copies(path, status);
}

/* Copies are not synced to disk, so they serve only until the machine restarts. */
static const char *path_of_copies(struct arena *arena) {
    AUTO_BUFFER struct buffer boot = {0};
    const char *stamp = stamp_take(arena, AT_FDCWD, PACKAGE_LIST, STAMP_CHANGED);
    const char *state = stamp[0] ? location_launcher_state(arena) : NULL;
    if (!state || !folder_read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &boot))
        return NULL;
    return arena_format(arena, "%s/etc/%d-%.*s-%s", state, FORMAT_VERSION,
                        SLICE_ARGS(slice_trim(buffer_slice(&boot))), stamp);
}

/* A link costs less than a mount, and serves as well if the file has not changed since it was copied. */
static void drop_needless_mounts(struct mounts *mounts, int held, const struct stat *copies) {
    size_t kept = 0;
    vector_each (mount, &mounts->system) {
        const char *below = S_ISREG(mount->status.st_mode) ? path_below("/etc", mount->target) : NULL;
        if (!below || mount->status.st_ctime >= copies->st_mtime || !folder_has(held, below + 1))
            mounts->system.items[kept++] = *mount;
    }
    mounts->system.count = kept;
}

int packaged_add_mount(struct arena *arena, struct mounts *mounts) {
    struct mount mount = {
        .kind = MOUNT_SYSTEM, .source = path_of_copies(arena), .target = COPIES_INSIDE, .tree = -1};
    int held = -1;
    if (mount.source && (held = hold_copies(mount.source, &mount.status)) < 0)
        held = renew_copies(arena, mount.source, &mount.status);
    if (held < 0)
        return -1;
    drop_needless_mounts(mounts, held, &mount.status);
    vector_push(arena, &mounts->system, mount);
    return held;
}

struct linking {
    struct arena *arena;
    dev_t root;
    int problem; /* an errno, or 0 */
};

/* Links each copy into the folder of /etc that corresponds to this one, and goes deeper only where /etc has
 * the name already. It writes only in the sandbox's own root, and not in what is mounted there. */
static void link_missing(struct folder *copies, void *context) {
    struct linking *linking = context;
    AUTO_CLOSE int place = folder_open(AT_FDCWD, arena_format(linking->arena, "/etc%s", copies->path));
    struct stat status;
    if (place < 0 || fstat(place, &status) < 0 || status.st_dev != linking->root)
        copies->entries.count = 0;
    vector_each (entry, &copies->entries) {
        const char *copy = arena_format(linking->arena, COPIES_INSIDE "%s/%s", copies->path, entry->name);
        entry->is_skipped = symlinkat(copy, place, entry->name) == 0;
        if (!entry->is_skipped && errno != EEXIST)
            linking->problem = errno;
    }
}

bool packaged_make_links(struct arena *arena, struct error *error) {
    struct stat root = {0};
    struct linking linking = {.arena = arena, .problem = stat("/", &root) < 0 ? errno : 0};
    linking.root = root.st_dev;
    folder_walk(AT_FDCWD, COPIES_INSIDE, link_missing, &linking);
    errno = linking.problem;
    return !linking.problem || fail(error, "cannot link the packages' settings into /etc: %m");
}
