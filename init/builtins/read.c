#include "base/file.h"
#include "init/builtins/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 64 * 1024,
    /* For a file that claims to be empty, as those in /proc do. Some of them go on for terabytes. */
    UNSIZED_LIMIT = 16 * 1024 * 1024,
};

static bool require_regular(const struct stat *status) {
    errno = EISDIR;
    return S_ISREG(status->st_mode) ||
           (!S_ISDIR(status->st_mode) && builtin_fail(EINVAL, "it is not a regular file"));
}

/* It looks first, since merely opening a pipe or a device has effects, and again since the name may have been
 * given to another file meanwhile. */
int builtin_open_regular(const char *path, int flags, struct stat *status) {
    if (stat(path, status) < 0 || !require_regular(status))
        return -1;
    AUTO_CLOSE int file = open(path, flags | O_NONBLOCK | O_NOCTTY);
    return file >= 0 && fstat(file, status) == 0 && require_regular(status) ? descriptor_take(&file) : -1;
}

bool builtin_copy(int from, int to, uint64_t *left) {
    char piece[PIECE_SIZE];
    while (*left) {
        ssize_t count = read(from, piece, *left < sizeof piece ? *left : sizeof piece);
        if (count <= 0)
            return count == 0;
        if (!descriptor_write(to, (struct slice){piece, (size_t)count}))
            return false;
        *left -= (uint64_t)count;
    }
    return true;
}

/* It stops at the size that the file had when it was opened, so one that keeps growing has an end. */
bool builtin_read(char **arguments) {
    struct stat status;
    AUTO_CLOSE int file = builtin_open_regular(arguments[0], O_RDONLY, &status);
    if (file < 0)
        return false;
    uint64_t left = status.st_size ? (uint64_t)status.st_size : UNSIZED_LIMIT;
    return builtin_copy(file, STDOUT_FILENO, &left) &&
           (status.st_size || left || builtin_fail(EFBIG, "it has no size, and did not end within 16 MiB"));
}
