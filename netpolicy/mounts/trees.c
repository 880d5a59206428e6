#include "netpolicy/mounts/trees.h"

#include "base/process.h"
#include "netpolicy/host/namespaces.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Opens a user namespace that maps the file's owner to the sandbox's user. A namespace can be made only with
 * a process in it, hence the helper. */
static int open_owner_map(const struct stat *status, struct error *error) {
    pid_t parent = getpid();
    pid_t helper = namespaces_fork(CLONE_NEWUSER, -1, error);
    if (helper == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            pause();
        _exit(0);
    }
    if (helper < 0)
        return -1;
    AUTO_FREE char *path = memory_format("/proc/%d/ns/user", helper);
    int map = -1;
    /* gVisor's file server makes a file as its own user and then gives it to the guest, so that user is
     * mapped too. */
    const struct id_pair pairs[] = {{{status->st_uid, status->st_gid}, {SANDBOX_ID, SANDBOX_ID}},
                                    {{GVISOR_FILES_ID, GVISOR_FILES_ID}, {GVISOR_FILES_ID, GVISOR_FILES_ID}}};
    if (namespaces_map(helper, pairs, COUNT_OF(pairs), error) && (map = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        error_set(error, "cannot open %s: %m", path);
    kill(helper, SIGKILL);
    process_wait(helper);
    return map;
}

static bool set_attributes(int tree, struct mount_attr attributes) {
    return mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes) == 0;
}

/* The map of the last mount's owner, since making one takes a process. */
struct owner_map {
    struct stat status;
    int namespace;
};

/* Root's sandbox runs as a user who owns nothing, so it acts in a mounted folder as that folder's owner. */
static bool map_owner(const struct mount *mount, struct owner_map *map, struct error *error) {
    if (map->status.st_uid != mount->status.st_uid || map->status.st_gid != mount->status.st_gid)
        descriptor_close(&map->namespace);
    map->status = mount->status;
    if (map->namespace < 0 && (map->namespace = open_owner_map(&mount->status, error)) < 0)
        return false;
    if (set_attributes(mount->tree, (struct mount_attr){.attr_set = MOUNT_ATTR_IDMAP,
                                                        .userns_fd = (unsigned)map->namespace}))
        return true;
    /* A read-only mount can do without the mapping, since the sandbox can still read what everyone may read.
     */
    return mount->kind == MOUNT_READ_ONLY || fail(error,
                                                  "cannot mount %s writable for root's sandbox: its file "
                                                  "system, or one below it, has no idmapped "
                                                  "mounts (%m); start netpolicy as the folder's owner",
                                                  mount->source);
}

/* `map` is NULL unless root starts the sandbox. */
static bool open_one(struct mount *mount, struct owner_map *map, struct error *error) {
    static const uint64_t restrictions[] = {
        [MOUNT_SYSTEM] = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY,
        [MOUNT_DEVICE] = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_RDONLY,
        [MOUNT_SCRATCH] = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
        [MOUNT_READ_ONLY] = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_RDONLY,
        [MOUNT_WRITABLE] = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
    };
    if (mount->kind == MOUNT_LINK)
        return true;
    struct stat opened;
    mount->tree = open_tree(AT_FDCWD, mount->source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    if (mount->tree < 0 || fstat(mount->tree, &opened) < 0 ||
        !set_attributes(mount->tree, (struct mount_attr){.attr_set = restrictions[mount->kind],
                                                         .propagation = MS_PRIVATE}))
        return fail(error, "cannot mount %s: %m", mount->source);
    if (opened.st_dev != mount->status.st_dev || opened.st_ino != mount->status.st_ino)
        return fail(error, "cannot mount %s: it was replaced after it was checked", mount->source);
    return !map || mount->kind < MOUNT_READ_ONLY || mount->is_public || map_owner(mount, map, error);
}

bool trees_open(struct mounts *mounts, bool is_started_by_root, struct error *error) {
    struct owner_map last = {.namespace = -1};
    struct owner_map *map = is_started_by_root ? &last : NULL;
    struct error unheeded; /* a tool that cannot be mounted is left out, and gets a stub */
    bool is_open = true;
    vector_each (mount, &mounts->system)
        is_open = is_open && open_one(mount, map, error);
    vector_each (mount, &mounts->user)
        is_open = is_open && open_one(mount, map, error);
    vector_each (mount, &mounts->tools)
        if (is_open && !open_one(mount, map, &unheeded))
            descriptor_close(&mount->tree);
    descriptor_close(&last.namespace);
    return is_open;
}

void trees_close(struct mounts *mounts) {
    vector_each (mount, &mounts->system)
        descriptor_close(&mount->tree);
    vector_each (mount, &mounts->user)
        descriptor_close(&mount->tree);
    vector_each (mount, &mounts->tools)
        descriptor_close(&mount->tree);
}
