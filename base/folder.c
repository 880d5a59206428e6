#include "base/folder.h"

#include "base/file.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    REMOVAL_DEPTH_LIMIT = 64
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

/* Returns the mode to restore, or -1 if it was not changed. */
static int unlock(int folder) {
    struct stat status;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", folder);
    return fstat(folder, &status) == 0 && (status.st_mode & 0500) != 0500 &&
                   chmod(path, (status.st_mode & 07777) | 0500) == 0
               ? (int)(status.st_mode & 07777)
               : -1;
}

/* It can be listed and searched. */
static int open_unlocked(int parent, const char *name, int *mode) {
    AUTO_CLOSE int place = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    *mode = place < 0 ? -1 : unlock(place);
    return place < 0 ? -1 : folder_open(place, ".");
}

/* What lies too deep for the stack and the descriptors moves up into `top`. True if something did. */
static bool remove_or_lift(int top, int parent, const char *name, unsigned depth) {
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return false;
    int mode = 0;
    AUTO_CLOSE int folder = open_unlocked(parent, name, &mode);
    if (folder < 0 || fchmod(folder, 0700) < 0)
        return false;
    if (depth == REMOVAL_DEPTH_LIMIT) {
        char lifted[33] = {0};
        random_hex(lifted, sizeof lifted - 1);
        return renameat(parent, name, top, lifted) == 0;
    }
    AUTO_ARENA struct arena arena = {0};
    entry_vector entries = folder_list(&arena, folder);
    bool has_lifted = false;
    vector_each (entry, &entries)
        has_lifted |= remove_or_lift(depth ? top : folder, folder, entry->name, depth + 1);
    unlinkat(parent, name, AT_REMOVEDIR);
    return has_lifted;
}

void folder_remove(int parent, const char *name) {
    while (remove_or_lift(-1, parent, name, 0))
        continue;
}

static bool walk(int parent, const char *name, struct folder folder, folder_visitor *visit, void *context) {
    AUTO_ARENA struct arena arena = {0};
    int mode = 0;
    AUTO_CLOSE int descriptor = folder.descriptor = open_unlocked(parent, name, &mode);
    if (descriptor < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES; /* gone, or another user's */
    folder.arena = &arena;
    bool is_whole = folder_read(&arena, descriptor, &folder.entries);
    visit(&folder, context);
    vector_each (entry, &folder.entries) {
        if (entry->type != DT_DIR || entry->is_skipped)
            continue;
        AUTO_FREE char *path = memory_format("%s/%s", folder.path, entry->name);
        is_whole &= strlen(path) < PATH_MAX &&
                    walk(descriptor, entry->name,
                         (struct folder){.path = path, .inherited = folder.inherited}, visit, context);
    }
    if (mode >= 0)
        fchmod(descriptor, (mode_t)mode);
    return is_whole;
}

bool folder_walk(int parent, const char *name, folder_visitor *visit, void *context) {
    return walk(parent, name, (struct folder){.path = ""}, visit, context);
}
