#include "base/folder.h"

#include "base/file.h"
#include "base/system.h"
#include "base/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LIFTING_PATH_LENGTH = PATH_MAX / 2
};

int folder_open(int parent, const char *name) {
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int folder_open_below(int top, const char *path, int flags, mode_t mode) {
    struct open_how how = {(unsigned)flags | O_NOFOLLOW | O_CLOEXEC, flags & O_CREAT ? mode : 0,
                           RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, top, path[0] ? path + 1 : ".", &how, sizeof how);
}

bool folder_read_file(int folder, const char *name, size_t limit, struct buffer *content) {
    return folder_load_file(folder, name, limit, content, &(struct stat){0});
}

bool folder_load_file(int folder, const char *name, size_t limit, struct buffer *content,
                      struct stat *status) {
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || fstat(file, status) < 0)
        return false;
    errno = EINVAL;
    return S_ISREG(status->st_mode) && descriptor_read(file, limit, content);
}

bool folder_file_equals(int folder, const char *name, struct slice expected) {
    AUTO_BUFFER struct buffer content = {.is_secret = true};
    return folder_read_file(folder, name, expected.length, &content) &&
           slice_equals(buffer_slice(&content), expected);
}

bool folder_has(int folder, const char *name) {
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool folder_read(struct arena *arena, int folder, entry_vector *entries) {
    ssize_t size = 0;
    alignas(struct dirent64) char records[16 * 1024];
    lseek(folder, 0, SEEK_SET);
    while ((size = getdents64(folder, records, sizeof records)) > 0)
        for (ssize_t at = 0; at < size; at += ((struct dirent64 *)(void *)(records + at))->d_reclen) {
            const struct dirent64 *record = (void *)(records + at);
            struct entry entry = {arena_copy(arena, record->d_name, strlen(record->d_name)), record->d_type};
            struct stat status;
            if (entry.type == DT_UNKNOWN && fstatat(folder, entry.name, &status, AT_SYMLINK_NOFOLLOW) == 0)
                entry.type = IFTODT(status.st_mode);
            if (strcmp(entry.name, ".") != 0 && strcmp(entry.name, "..") != 0)
                vector_push(arena, entries, entry);
        }
    return size == 0 || errno == ENOENT; /* it was removed meanwhile */
}

bool folder_read_path(struct arena *arena, const char *path, entry_vector *entries) {
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && folder_read(arena, folder, entries);
}

entry_vector folder_list(struct arena *arena, int folder) {
    entry_vector entries = {0};
    folder_read(arena, folder, &entries);
    return entries;
}

struct entry *entries_find(const entry_vector *entries, const char *name) {
    vector_each (entry, entries)
        if (strcmp(entry->name, name) == 0)
            return entry;
    return NULL;
}

struct removal {
    int top;
    bool has_lifted;
};

/* Moves a folder that lies too deep for one walk up into the top folder, where the next walk finds it. */
static bool lift(int parent, const char *name, int top) {
    char lifted[33] = {0};
    random_hex(lifted, sizeof lifted - 1);
    return fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW) == 0 && renameat(parent, name, top, lifted) == 0;
}

static void remove_subfolders(struct folder *folder, void *context) {
    vector_each (entry, &folder->entries)
        if (!entry->is_skipped)
            unlinkat(folder->descriptor, entry->name, AT_REMOVEDIR);
}

static void remove_files(struct folder *folder, void *context) {
    struct removal *removal = context;
    if (!folder->path[0])
        removal->top = folder->descriptor;
    if (fchmod(folder->descriptor, 0700) < 0) /* it is another user's */
        folder->entries.count = 0;
    vector_each (entry, &folder->entries) {
        entry->is_skipped = unlinkat(folder->descriptor, entry->name, 0) == 0 || errno == ENOENT;
        entry->type = DT_DIR; /* it may have become one since it was listed */
        if (!entry->is_skipped && strlen(folder->path) > LIFTING_PATH_LENGTH) {
            removal->has_lifted |= lift(folder->descriptor, entry->name, removal->top);
            entry->is_skipped = true;
        }
    }
    folder->leave = remove_subfolders;
}

void folder_remove(int parent, const char *name) {
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return;
    struct removal removal = {0};
    do {
        removal.has_lifted = false;
        folder_walk(parent, name, remove_files, &removal);
    } while (removal.has_lifted);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

void entries_sort(entry_vector *entries) {
    if (entries->count)
        qsort(entries->items, entries->count, sizeof *entries->items, compare_names);
}

int folder_open_parent(int top, const char *below, mode_t mode) {
    int folder = fcntl(top, F_DUPFD_CLOEXEC, 0);
    for (struct slice rest = slice_of(below); slice_has(rest, '/') && folder >= 0;) {
        struct slice part = slice_take_until(&rest, '/');
        AUTO_FREE char *name = memory_format("%.*s", SLICE_ARGS(part));
        AUTO_CLOSE int outer = folder;
        folder = mode && mkdirat(outer, name, mode) < 0 && errno != EEXIST ? -1 : folder_open(outer, name);
    }
    return folder;
}
