#include "base/walk.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

enum {
    /* A folder deeper than this is closed while the walk is in one of its subfolders. The other descriptors
     * are for the current folder and for opening the next. */
    HELD_DEPTH_LIMIT = WALK_DESCRIPTOR_LIMIT - 4
};

struct walk {
    folder_visitor *visit;
    void *context;
};

/* Lets the owner list and search the folder. Returns the mode to restore, or -1 if it was not changed. */
static int unlock(int place) {
    struct stat status;
    if (fstat(place, &status) < 0 || (status.st_mode & 0500) == 0500)
        return -1;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", place); /* fchmod() takes no O_PATH descriptor */
    return chmod(path, (status.st_mode & ALLPERMS) | 0500) == 0 ? (int)(status.st_mode & ALLPERMS) : -1;
}

static int open_unlocked(int parent, const char *name, int *mode) {
    AUTO_CLOSE int place = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    *mode = place < 0 ? -1 : unlock(place);
    return place < 0 ? -1 : folder_open(place, ".");
}

/* If the folder was moved meanwhile, its ".." may be outside the tree. That gives -1. */
static int reopen_parent(int folder, const struct stat *expected) {
    AUTO_CLOSE int parent = folder_open(folder, "..");
    struct stat status;
    return fstat(parent, &status) == 0 && file_is_same(&status, expected) ? descriptor_take(&parent) : -1;
}

/* It may close `*parent` and open it again, and leaves -1 there if that fails. */
static bool enter(const struct walk *walk, int *parent, const char *name, struct folder folder,
                  unsigned depth) {
    int mode = -1;
    if ((folder.descriptor = open_unlocked(*parent, name, &mode)) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == EACCES;
    struct stat above;
    bool closes_parent = depth > HELD_DEPTH_LIMIT && fstat(*parent, &above) == 0;
    if (closes_parent)
        descriptor_close(parent);

    AUTO_ARENA struct arena arena = {0};
    folder.arena = &arena;
    bool is_whole = folder_read(&arena, folder.descriptor, &folder.entries);
    walk->visit(&folder, walk->context);
    vector_each (entry, &folder.entries) {
        if (entry->type != DT_DIR || entry->is_skipped || folder.descriptor < 0)
            continue;
        AUTO_FREE char *path = memory_format("%s/%s", folder.path, entry->name);
        struct folder inner = {.path = path, .inherited = folder.inherited};
        is_whole &= strlen(path) < PATH_MAX && enter(walk, &folder.descriptor, entry->name, inner, depth + 1);
    }
    if (folder.descriptor < 0)
        return false;
    if (folder.leave)
        folder.leave(&folder, walk->context);

    if (closes_parent)
        *parent = reopen_parent(folder.descriptor, &above);
    if (mode >= 0)
        fchmod(folder.descriptor, (mode_t)mode);
    descriptor_close(&folder.descriptor);
    return is_whole;
}

bool folder_walk(int parent, const char *name, folder_visitor *visit, void *context) {
    return enter(&(struct walk){.visit = visit, .context = context}, &parent, name,
                 (struct folder){.path = ""}, 0);
}
