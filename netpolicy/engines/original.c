#include "netpolicy/engines/original.h"

#include "base/file.h"
#include "conf/model/locations.h"

#include <unistd.h>

enum {
    RECORD_LIMIT = 4 * 1024 * 1024
};

/* It holds the path, the emptied text and, if there was a file, the original. Each ends with a NUL. */
static const char *record_path(struct arena *arena) {
    const char *state = location_launcher_state(arena);
    return state ? path_absolute(arena, state, "docker-settings") : NULL;
}

bool original_save(struct arena *arena, const struct file_change *emptied, struct error *error) {
    const char *path = record_path(arena);
    if (!path)
        return fail(error, "cannot keep a record for --undo, since you have no home folder");
    AUTO_BUFFER struct buffer record = {0};
    const char *fields[] = {emptied->path, emptied->before, emptied->after};
    for (size_t i = 0; i < COUNT_OF(fields) && fields[i]; i++)
        buffer_append(&record, (struct slice){fields[i], strlen(fields[i]) + 1});
    return location_make_launcher_folder(path_parent(arena, path), error) &&
           file_replace(path, buffer_slice(&record), error);
}

void original_recall(struct arena *arena, struct file_change *emptied) {
    const char *path = record_path(arena);
    AUTO_BUFFER struct buffer record = {0};
    struct error ignored; /* the empty `runtimes` then stays, which does no harm */
    if (!path || !file_read(path, RECORD_LIMIT, &record, &ignored))
        return;
    struct slice rest = buffer_slice(&record);
    if (slice_equals(slice_take_until(&rest, 0), slice_of(emptied->path)) &&
        slice_equals(slice_take_until(&rest, 0), slice_of(emptied->before)))
        emptied->after = rest.length ? arena_copy(arena, rest.data, rest.length) : NULL;
}

void original_forget(struct arena *arena) {
    const char *path = record_path(arena);
    if (path)
        unlink(path);
}
