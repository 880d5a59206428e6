#include "netpolicy/git/stamp.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static struct stamp stamp_from(const struct stat *status) {
    return (struct stamp){status->st_ino, status->st_size, status->st_ctim};
}

struct stamp stamp_of(int folder, const char *name) {
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode)
               ? stamp_from(&status)
               : (struct stamp){0};
}

bool stamps_differ(struct stamp a, struct stamp b) {
    return a.inode != b.inode || a.size != b.size || a.changed.tv_sec != b.changed.tv_sec ||
           a.changed.tv_nsec != b.changed.tv_nsec;
}

bool stamp_replace_file(int folder, const char *name, struct slice content, const struct stat *like,
                        struct stamp *stamp) {
    AUTO_CLOSE int lock = folder_lock_file(folder, name, like);
    if (lock < 0)
        return false;
    if (stamps_differ(stamp_of(folder, name), *stamp)) {
        errno = EEXIST;
        folder_unlock_file(folder, name);
        return false;
    }
    struct stat written;
    if (!folder_commit_file(folder, name, lock, content, like) || fstat(lock, &written) < 0)
        return false;
    *stamp = stamp_from(&written);
    return true;
}

bool stamp_remove_file(int folder, const char *name, struct stamp *stamp) {
    *stamp = (struct stamp){0};
    return unlinkat(folder, name, 0) == 0 || errno == ENOENT;
}
