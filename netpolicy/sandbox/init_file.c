#include "netpolicy/sandbox/init_file.h"

#include "base/file.h"
#include "base/folder.h"
#include "conf/model/locations.h"
#include "netpolicy/mounts/layout.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define CACHE_PREFIX "init-"

enum {
    PROGRAM_MODE = 0555 /* root's sandbox runs as another user than the file's owner */
};

const char *init_file_cache_path(struct arena *arena) {
    const char *folder = location_launcher_state(arena);
    return folder ? arena_format(arena, "%s/" CACHE_PREFIX "%.16s", folder, init_program_digest) : NULL;
}

/* A running init keeps its file, and a launch that finds none makes a copy, so this disturbs neither. */
static void remove_other_builds(struct arena *arena, const char *path) {
    const char *folder = path_parent(arena, path);
    entry_vector entries = {0};
    folder_read_path(arena, folder, &entries);
    vector_each (entry, &entries) {
        const char *other = path_absolute(arena, folder, entry->name);
        struct slice name = slice_of(entry->name);
        if (slice_take_prefix(&name, SLICE(CACHE_PREFIX)) && strncmp(other, path, strlen(path)) != 0)
            unlink(other);
    }
}

/* The file is not synced, since a launch notices one that a crash has damaged. */
void init_file_fill_cache(struct arena *arena, const char *path) {
    struct error ignored;
    if (!path || access(path, F_OK) == 0 ||
        !location_make_launcher_folder(path_parent(arena, path), &ignored))
        return;
    char *draft = arena_format(arena, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return;
    bool is_written = descriptor_write(file, init_program) && fchmod(file, PROGRAM_MODE) == 0;
    /* It is closed before others can find it, since the kernel runs no file that is open for writing. */
    if (close(file) < 0 || !is_written || rename(draft, path) < 0)
        unlink(draft);
    else
        remove_other_builds(arena, path);
}

/* Another owner could change the file after this check. In root's sandbox all owners look alike here, but
 * only root can write that folder. */
static bool is_our_program(int file) {
    struct stat status;
    if (fstat(file, &status) < 0 || status.st_mode != (S_IFREG | PROGRAM_MODE) ||
        status.st_uid != geteuid() || (size_t)status.st_size != init_program.length)
        return false;
    void *content = mmap(NULL, init_program.length, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0);
    if (content == MAP_FAILED)
        return false;
    bool is_same = memcmp(content, init_program.data, init_program.length) == 0;
    munmap(content, init_program.length);
    return is_same;
}

/* The descriptor is that of a read-only mount, so that /proc/PID/exe gives no way to change the file. The
 * mount is attached nowhere, so the sandbox's list of mounts does not show the path on the host. */
int init_file_open_cached(const char *path) {
    AUTO_CLOSE int file = path ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    struct statvfs file_system;
    if (file < 0 || fstatvfs(file, &file_system) < 0 || (file_system.f_flag & ST_NOEXEC))
        return -1;
    if (!is_our_program(file)) {
        unlink(path); /* the next launch writes it anew */
        return -1;
    }
    AUTO_CLOSE int tree = open_tree(file, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV};
    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes) < 0)
        return -1;
    return descriptor_take(&tree);
}

int init_file_make_copy(struct error *error) {
    if (!file_write(SANDBOX_INIT, PROGRAM_MODE, init_program, error))
        return -1;
    int file = open(SANDBOX_INIT, O_PATH | O_CLOEXEC);
    if (file < 0)
        error_set(error, "cannot open " SANDBOX_INIT ": %m");
    return file;
}
