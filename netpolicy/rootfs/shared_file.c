#include "netpolicy/rootfs/shared_file.h"

#include "base/file.h"
#include "conf/model/locations.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

enum {
    SHARED_MODE = 0555 /* root's sandbox runs as another user than the file's owner */
};

const char *shared_file_path(struct arena *arena, const char *name) {
    const char *folder = location_launcher_state(arena);
    return folder ? path_absolute(arena, folder, name) : NULL;
}

/* The file is not synced, since a launch notices one that a crash has damaged. */
bool shared_file_write(struct arena *arena, const char *path, struct slice content) {
    struct error ignored;
    char *draft = arena_format(arena, "%s.XXXXXX", path);
    int file =
        location_make_launcher_folder(path_parent(arena, path), &ignored) ? mkostemp(draft, O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    bool is_written = descriptor_write(file, content) && fchmod(file, SHARED_MODE) == 0;
    /* It is closed before others can find it, since the kernel runs no file that is open for writing. */
    if (close(file) == 0 && is_written && rename(draft, path) == 0)
        return true;
    unlink(draft);
    return false;
}

/* Another owner could change the file after it is compared. In root's sandbox all owners look alike here, but
 * only root can write that folder. */
struct shared_file shared_file_open(const char *path) {
    AUTO_CLOSE int file = path ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || status.st_mode != (S_IFREG | SHARED_MODE) ||
        status.st_uid != geteuid())
        return SHARED_FILE_NONE;
    AUTO_CLOSE int tree = open_tree(file, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
                                    .propagation = MS_PRIVATE};
    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes) < 0)
        return SHARED_FILE_NONE;
    return (struct shared_file){descriptor_take(&file), descriptor_take(&tree)};
}

bool shared_file_holds(const struct shared_file *shared, struct slice content) {
    struct stat status;
    if (shared->file < 0 || fstat(shared->file, &status) < 0 || (size_t)status.st_size != content.length)
        return false;
    void *held = mmap(NULL, content.length, PROT_READ, MAP_SHARED | MAP_POPULATE, shared->file, 0);
    if (held == MAP_FAILED)
        return false;
    bool is_same = memcmp(held, content.data, content.length) == 0;
    munmap(held, content.length);
    return is_same;
}

void shared_file_close(struct shared_file *shared) {
    descriptor_close(&shared->file);
    descriptor_close(&shared->tree);
}
