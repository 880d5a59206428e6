#include "netpolicy/copy/content.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 64 * 1024
};

static int open_link(const int *tops, const char *path, struct content *content) {
    AUTO_CLOSE int link = tree_open(tops, path, O_PATH, 0);
    char text[PATH_MAX];
    ssize_t length = link < 0 ? -1 : readlinkat(link, "", text, sizeof text);
    if (length < 0)
        return -1;
    *content = (struct content){.file = descriptor_holding((struct slice){text, (size_t)length}),
                                .offset = 0,
                                .size = (uint64_t)length,
                                .mode = S_IFLNK | 0777};
    return content->file;
}

int content_open(const int *tops, const char *path, struct content *content) {
    *content = (struct content){.file = -1};
    AUTO_CLOSE int file = tree_open(tops, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    struct stat status;
    if (file < 0)
        return errno == ELOOP ? open_link(tops, path, content) : -1;
    errno = EINVAL;
    if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return -1;
    *content =
        (struct content){.file = file, .offset = 0, .size = (uint64_t)status.st_size, .mode = status.st_mode};
    return descriptor_take(&file);
}

static bool read_piece(const struct content *content, uint64_t at, char *piece, size_t size) {
    errno = ENODATA; /* for a short read, since the file has shrunk */
    return pread(content->file, piece, size, (off_t)(content->offset + at)) == (ssize_t)size;
}

static size_t piece_size(uint64_t left) {
    return left < PIECE_SIZE ? left : PIECE_SIZE;
}

bool content_read(const struct content *content, struct buffer *out) {
    errno = EFBIG;
    if (content->size > CONTENT_TEXT_LIMIT ||
        !read_piece(content, 0, buffer_reserve(out, content->size), content->size))
        return false;
    buffer_commit(out, content->size);
    return true;
}

bool content_equals(const struct content *a, const struct content *b) {
    if (((a->mode ^ b->mode) & S_IFMT) || a->size != b->size || (a->mode && (a->file < 0 || b->file < 0)))
        return false;
    char pieces[2][PIECE_SIZE];
    for (uint64_t at = 0; at < a->size; at += PIECE_SIZE) {
        size_t size = piece_size(a->size - at);
        if (!read_piece(a, at, pieces[0], size) || !read_piece(b, at, pieces[1], size) ||
            memcmp(pieces[0], pieces[1], size) != 0)
            return false;
    }
    return true;
}

bool content_matches(const struct content *a, const struct content *b) {
    return !((a->mode ^ b->mode) & S_IXUSR) && content_equals(a, b);
}

bool content_write(const struct content *content, int file) {
    if (!content->offset && ioctl(file, FICLONE, content->file) == 0)
        return ftruncate(file, (off_t)content->size) == 0;
    char piece[PIECE_SIZE];
    for (uint64_t at = 0; at < content->size; at += PIECE_SIZE) {
        off_t data = lseek(content->file, (off_t)(content->offset + at), SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        at = data < 0 ? at : (uint64_t)data - content->offset;
        if (at >= content->size)
            break;
        size_t size = piece_size(content->size - at);
        if (!read_piece(content, at, piece, size) || lseek(file, (off_t)at, SEEK_SET) < 0 ||
            !descriptor_write(file, (struct slice){piece, size}))
            return false;
    }
    return ftruncate(file, (off_t)content->size) == 0;
}

bool content_create(const struct content *content, int folder, const char *name) {
    if (S_ISLNK(content->mode)) {
        AUTO_BUFFER struct buffer text = {0};
        return content_read(content, &text) && symlinkat(buffer_string(&text), folder, name) == 0;
    }
    AUTO_CLOSE int file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, content->mode & 0777);
    return file >= 0 && content_write(content, file);
}

bool content_duplicate(const int *tops, const char *path, int folder, const char *name) {
    struct content content;
    struct stat status;
    AUTO_CLOSE int file = content_open(tops, path, &content);
    return file >= 0 && fstat(file, &status) == 0 && content_create(&content, folder, name) &&
           utimensat(folder, name, (struct timespec[]){status.st_atim, status.st_mtim},
                     AT_SYMLINK_NOFOLLOW) == 0;
}
