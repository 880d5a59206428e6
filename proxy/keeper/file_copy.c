#include "proxy/keeper/file_copy.h"

#include "base/file.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SIZE_LIMIT = 64 * 1024 * 1024
};

struct file_copy file_copy_new(const char *path) {
    struct file_copy copy = {path, memfd_create("credproxy", MFD_CLOEXEC)};
    file_copy_refresh(&copy);
    return copy;
}

void file_copy_refresh(struct file_copy *copy) {
    struct stat now = {0};
    stat(copy->path, &now);
    if (file_is_same(&now, &copy->original) && now.st_size == copy->original.st_size &&
        memcmp(&now.st_ctim, &copy->original.st_ctim, sizeof now.st_ctim) == 0)
        return;
    AUTO_BUFFER struct buffer content = {0};
    struct error error;
    if (now.st_ino && !file_read(copy->path, SIZE_LIMIT, &content, &error))
        log_line("%s", error.text);
    struct slice text = buffer_slice(&content);
    if (pwrite(copy->descriptor, text.data, text.length, 0) == (ssize_t)text.length &&
        ftruncate(copy->descriptor, (off_t)text.length) == 0)
        copy->original = now;
}
