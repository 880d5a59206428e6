#include "netpolicy/host/taint.h"

#include "base/memory.h"
#include "base/slice.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/xattr.h>

bool name_is_searched_for_keys(const char *name) {
    return strcasecmp(name, ".env") == 0;
}

/* A file system without such attributes cannot have the taint, so no key is taken from it at all. */
static bool is_settled(const char *path) {
    return setxattr(path, TAINT_ATTRIBUTE, "", 0, XATTR_CREATE) == 0 || errno == EEXIST || errno == ENOTSUP;
}

static void remove_attributes(const char *path) {
    AUTO_FREE char *names = memory_new(XATTR_LIST_MAX);
    ssize_t size = listxattr(path, names, XATTR_LIST_MAX);
    for (struct slice rest = {names, size > 0 ? (size_t)size : 0}; rest.length;)
        removexattr(path, slice_take_until(&rest, 0).data);
}

/* A sandbox could take away the right to write the file, or fill the room for its attributes. */
void taint_add(int folder, const char *name) {
    AUTO_CLOSE int file = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *path = memory_format("/proc/self/fd/%d", file);
    struct stat status;
    if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode) || is_settled(path))
        return;
    chmod(path, (status.st_mode & ACCESSPERMS) | S_IWUSR);
    if (!is_settled(path)) {
        remove_attributes(path);
        is_settled(path);
    }
    chmod(path, status.st_mode & ACCESSPERMS);
}

void taint_new_file(int file, const char *name) {
    if (name_is_searched_for_keys(name))
        fsetxattr(file, TAINT_ATTRIBUTE, "", 0, 0);
}
