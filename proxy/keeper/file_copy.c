#include "proxy/keeper/file_copy.h"

#include "base/file.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SIZE_LIMIT = 64 * 1024 * 1024
};

struct file_copy file_copy_new(const char *path) {
    struct file_copy copy = {.path = path, .descriptor = memfd_create("credproxy", MFD_CLOEXEC)};
    file_copy_refresh(&copy);
    return copy;
}

static bool fill(const struct file_copy *copy, struct error *error) {
    AUTO_BUFFER struct buffer content = {0};
    if (!file_read_optional_text(copy->path, SIZE_LIMIT, &content, error))
        return false;
    struct slice text = buffer_slice(&content);
    return (pwrite(copy->descriptor, text.data, text.length, 0) == (ssize_t)text.length &&
            ftruncate(copy->descriptor, (off_t)text.length) == 0) ||
           fail(error, "cannot copy %s: %m", copy->path);
}

void file_copy_refresh(struct file_copy *copy) {
    struct stat now = {0};
    stat(copy->path, &now);
    bool is_unchanged = file_is_same(&now, &copy->original) && now.st_size == copy->original.st_size &&
                        memcmp(&now.st_ctim, &copy->original.st_ctim, sizeof now.st_ctim) == 0;
    if (is_unchanged && copy->state == FILE_COPY_WHOLE)
        return;
    struct error error;
    bool is_whole = fill(copy, &error);
    if (!is_whole && copy->state != FILE_COPY_FAILED)
        log_line("%s", error.text);
    copy->state = is_whole ? FILE_COPY_WHOLE : FILE_COPY_FAILED;
    copy->original = now;
}
