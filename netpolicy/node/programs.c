#include "netpolicy/node/programs.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/oci/record.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define WRAPPER "netpolicy-oci"
#define LIBRARIES "lib-" /* and a hash of their content */
#define SHELL "/bin/sh"
#define SCRIPT_START "#!" SHELL "\n"
#define EXEC "exec "

enum {
    PROGRAM_SIZE_LIMIT = 64 * 1024 * 1024,
    LOADER_ROOM = 200, /* the slashes that the path of the wrapper's loader starts with */
};

static bool put(const char *path, struct slice content, struct error *error) {
    return (folder_file_equals(AT_FDCWD, path, content) || file_replace_alike(path, content, error)) &&
           (chmod(path, 0755) == 0 || fail(error, "cannot set the mode of %s: %m", path));
}

static bool read_source(int folder, const char *name, struct buffer *content, struct error *error) {
    return folder_read_file(folder, name, PROGRAM_SIZE_LIMIT, content) ||
           fail(error, "cannot read the image's %s: %m", name);
}

static bool is_libraries(const struct entry *entry) {
    return strncmp(entry->name, LIBRARIES, strlen(LIBRARIES)) == 0;
}

static bool put_libraries(struct arena *arena, int source, const char *name, const char *programs,
                          struct error *error) {
    const char *target = path_absolute(arena, programs, name);
    AUTO_CLOSE int folder = folder_open(source, name);
    entry_vector files = folder_list(arena, folder);
    bool is_put = folder_make(target, 0755, error);
    vector_each (file, &files) {
        AUTO_BUFFER struct buffer content = {0};
        is_put = is_put && read_source(folder, file->name, &content, error) &&
                 put(path_absolute(arena, target, file->name), buffer_slice(&content), error);
    }
    return is_put;
}

/* A wrapper that has just been started may still need the libraries of the one being replaced. */
static void drop_unused_libraries(struct arena *arena, const char *programs, const char *wrapper) {
    AUTO_BUFFER struct buffer installed = {0};
    entry_vector entries = {0};
    if (!folder_read_file(AT_FDCWD, wrapper, PROGRAM_SIZE_LIMIT, &installed))
        return;
    folder_read_path(arena, programs, &entries);
    struct slice text = buffer_slice(&installed);
    vector_each (entry, &entries)
        if (is_libraries(entry) && !memmem(text.data, text.length, entry->name, strlen(entry->name)))
            folder_remove(AT_FDCWD, path_absolute(arena, programs, entry->name));
}

static bool put_wrapper(int source, const char *programs, const char *path, struct error *error) {
    char room[LOADER_ROOM];
    char filled[LOADER_ROOM];
    AUTO_BUFFER struct buffer original = {0};
    AUTO_BUFFER struct buffer placed = {0};
    struct slice folder = slice_of(programs);
    if (folder.length >= LOADER_ROOM)
        return fail(error, "paths.programs must be shorter than %d bytes", LOADER_ROOM);
    memset(room, '/', sizeof room);
    memset(mempcpy(filled, folder.data, folder.length), '/', sizeof filled - folder.length);
    return read_source(source, WRAPPER, &original, error) &&
           (buffer_append_replacing(&placed, buffer_slice(&original), (struct slice){room, sizeof room},
                                    (struct slice){filled, sizeof filled}) ||
            fail(error, "the image's " WRAPPER " was not prepared by scripts/make-image")) &&
           put(path, buffer_slice(&placed), error);
}

/* containerd's BinaryName takes no arguments. */
static bool put_script(struct arena *arena, const struct node_paths *node, const char *wrapper,
                       const char *real_runtime, struct error *error) {
    AUTO_BUFFER struct buffer script = {0};
    buffer_append(&script, SLICE(SCRIPT_START EXEC));
    buffer_append_shell_word(&script, slice_of(wrapper));
    buffer_append(&script, SLICE(" --kubernetes --proxy "));
    buffer_append_shell_word(&script, slice_of(path_absolute(arena, node->data, "credproxy/control.sock")));
    if (real_runtime) {
        buffer_append(&script, SLICE(" --runtime "));
        buffer_append_shell_word(&script, slice_of(real_runtime));
    }
    buffer_append(&script, SLICE(" \"$@\"\n"));
    return put(node_runtime(arena, node), buffer_slice(&script), error);
}

bool programs_install(struct arena *arena, int source, const struct node_paths *node,
                      const char *real_runtime, struct error *error) {
    const char *wrapper = path_absolute(arena, node->programs, WRAPPER);
    drop_unused_libraries(arena, node->programs, wrapper);
    entry_vector entries = folder_list(arena, source);
    vector_each (entry, &entries)
        if (is_libraries(entry) && !put_libraries(arena, source, entry->name, node->programs, error))
            return false;
    return put_wrapper(source, node->programs, wrapper, error) &&
           (access(wrapper, X_OK) == 0 ||
            fail(error, "no program can run in %s; set paths.programs", node->programs)) &&
           (access(SHELL, X_OK) == 0 || fail(error, "the node needs " SHELL ": %m")) &&
           put_script(arena, node, wrapper, real_runtime, error);
}

static bool put_last_script(struct arena *arena, const struct node_paths *node, const char *records,
                            struct error *error) {
    const char *path = node_runtime(arena, node);
    AUTO_BUFFER struct buffer old = {0};
    AUTO_BUFFER struct buffer script = {0};
    if (!file_read_optional_text(path, PROGRAM_SIZE_LIMIT, &old, error))
        return false;
    struct slice call = buffer_slice(&old);
    if (!slice_take_prefix(&call, SLICE(SCRIPT_START EXEC)))
        return true;
    buffer_append_format(&script,
                         SCRIPT_START
                         "# credproxy is uninstalled. This folder goes with the last guarded pod.\n"
                         "%.*sstatus=$?\nrmdir %s 2> /dev/null && rm -rf ",
                         SLICE_ARGS(call), records);
    buffer_append_shell_word(&script, slice_of(node->programs));
    buffer_append(&script, SLICE("\nexit $status\n"));
    return put(path, buffer_slice(&script), error);
}

/* The script comes first, so that a pod which ends at this moment cannot leave the folder behind. */
bool programs_remove(struct arena *arena, const struct node_paths *node, struct error *error) {
    const char *records = container_record_top(arena, error);
    if (!records || !put_last_script(arena, node, records, error))
        return false;
    if (rmdir(records) == 0 || errno == ENOENT)
        folder_remove(AT_FDCWD, node->programs);
    else
        log_line("%s stays until the last guarded pod here is deleted", node->programs);
    return true;
}
