#include "base/file.h"
#include "base/walk.h"
#include "init/builtins/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool builtin_mkdir(char **arguments) {
    struct error ignored;
    struct stat status;
    return folder_make(arguments[0], ACCESSPERMS, &ignored) && stat(arguments[0], &status) == 0 &&
           (S_ISDIR(status.st_mode) || builtin_fail(EEXIST, NULL));
}

static void remove_entries(struct folder *folder, void *first_cause) {
    int *cause = first_cause;
    vector_each (entry, &folder->entries)
        if (unlinkat(folder->descriptor, entry->name, entry->type == DT_DIR ? AT_REMOVEDIR : 0) < 0 &&
            errno != ENOENT && !*cause)
            *cause = errno;
}

static void empty_on_leaving(struct folder *folder, void *first_cause) {
    folder->leave = remove_entries;
}

/* Unlike folder_remove(), this respects a folder that is read-only, and tells why something stays. */
bool builtin_remove(char **arguments) {
    struct slice given = slice_of(arguments[0]);
    while (given.length > 1 && slice_ends_with(given, SLICE("/"))) /* or a link would be followed */
        given.length--;
    AUTO_FREE char *path = memory_format("%.*s", SLICE_ARGS(given));
    const char *name = basename(path);
    if (strcmp(path, "/") == 0 || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return builtin_fail(EINVAL, "the path must end in a name");
    struct stat status;
    if (lstat(path, &status) < 0)
        return false;
    if (!S_ISDIR(status.st_mode))
        return unlink(path) == 0;
    int cause = 0;
    folder_walk(AT_FDCWD, path, empty_on_leaving, &cause);
    return rmdir(path) == 0 || builtin_fail(cause ? cause : errno, NULL);
}
