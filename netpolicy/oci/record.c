#include "netpolicy/oci/record.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/process.h"
#include "base/system.h"
#include "netpolicy/network/holder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define TOP_NAME "netpolicy-oci"

enum {
    ID_LIMIT = 200,
    HOLDER_EXIT_PATIENCE_MS = 2 * SECONDS,
};

bool engine_is_rootless(void) {
    AUTO_BUFFER struct buffer map = {0};
    struct error ignored; /* a kernel without user namespaces lacks the file */
    return geteuid() != 0 || (file_read("/proc/self/uid_map", 65536, &map, &ignored) &&
                              !strstr(buffer_string(&map), " 4294967295"));
}

const char *container_record_top(struct arena *arena, struct error *error) {
    const char *runtime = engine_is_rootless() ? getenv("XDG_RUNTIME_DIR") : NULL;
    if (runtime && runtime[0] == '/')
        return path_absolute(arena, runtime, TOP_NAME);
    if (geteuid() == 0)
        return "/run/" TOP_NAME;
    error_set(error, "XDG_RUNTIME_DIR must name a folder of yours");
    return NULL;
}

/* An id is unique only within the runtime's --root. */
const char *container_record_path(const struct call *call, const char *id, struct error *error) {
    if (!slice_is_word(slice_of(id), "-_.+") || strlen(id) > ID_LIMIT) {
        error_set(error, "a container's id has at most %d letters, digits, - _ . and +", ID_LIMIT);
        return NULL;
    }
    const char *top = container_record_top(call->arena, error);
    return top ? arena_format(call->arena, "%s/%s-%04x", top, id, slice_stable_hash(slice_of(call->root)))
               : NULL;
}

static pid_t find_holder(const char *record) {
    AUTO_FREE char *path = memory_format("%s" RECORD_LOCK, record);
    AUTO_CLOSE int lock = open(path, O_RDONLY | O_CLOEXEC);
    return holder_find(lock);
}

bool container_record_has_holder(const char *record) {
    return find_holder(record) != 0;
}

/* The root of a container with users of its own must pass through to its files. */
bool container_record_make(const char *record, struct error *error) {
    pid_t holder = find_holder(record);
    AUTO_CLOSE int process = holder ? process_open(holder) : -1;
    if (process >= 0 && !process_await_end(process, HOLDER_EXIT_PATIENCE_MS))
        return fail(error, "a container with this id is running already");
    container_record_remove(record);
    return folder_make(record, 0711, error);
}

void container_record_remove(const char *record) {
    folder_remove(AT_FDCWD, record);
}
