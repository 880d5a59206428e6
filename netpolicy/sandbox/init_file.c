#include "netpolicy/sandbox/init_file.h"

#include "base/file.h"
#include "base/folder.h"
#include "init/protocol.h"
#include "netpolicy/mounts/layout.h"
#include "netpolicy/rootfs/shared_file.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define CACHE_PREFIX "init-"

const char *init_file_cache_path(struct arena *arena) {
    return shared_file_path(arena, arena_format(arena, CACHE_PREFIX "%.16s", init_program_digest));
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

void init_file_fill_cache(struct arena *arena, const char *path) {
    if (path && access(path, F_OK) < 0 && shared_file_write(arena, path, init_program))
        remove_other_builds(arena, path);
}

/* The descriptor is that of a read-only mount, so that /proc/PID/exe gives no way to change the file. */
int init_file_open_cached(const char *path) {
    struct shared_file cached = shared_file_open(path);
    struct statvfs file_system;
    bool is_right = shared_file_holds(&cached, init_program);
    if (path && !is_right)
        unlink(path); /* the next launch writes it anew */
    bool can_run = is_right && fstatvfs(cached.file, &file_system) == 0 && !(file_system.f_flag & ST_NOEXEC);
    int program = can_run ? descriptor_take(&cached.tree) : -1;
    shared_file_close(&cached);
    return program;
}

int init_file_make_copy(struct error *error) {
    if (!file_write(SANDBOX_INIT, 0555, init_program, error))
        return -1;
    int file = open(SANDBOX_INIT, O_PATH | O_CLOEXEC);
    if (file < 0)
        error_set(error, "cannot open " SANDBOX_INIT ": %m");
    return file;
}
