#include "base/file.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 16384,
    WRITER_ARRIVAL_MS = 1 * SECONDS, /* it may have been started just before us */
    WRITER_PATIENCE_MS = 10 * SECONDS,
};

bool descriptor_read(int descriptor, size_t limit, struct buffer *content) {
    for (size_t total = 0; total <= limit;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, buffer_reserve(content, READ_SIZE), READ_SIZE));
        if (count <= 0)
            return count == 0;
        buffer_commit(content, (size_t)count);
        total += (size_t)count;
    }
    errno = EFBIG;
    return false;
}

bool descriptor_read_whole(int file, struct buffer *content) {
    struct stat status;
    if (fstat(file, &status) < 0 || pread(file, buffer_reserve(content, (size_t)status.st_size),
                                          (size_t)status.st_size, 0) != status.st_size)
        return false;
    buffer_commit(content, (size_t)status.st_size);
    return true;
}

bool descriptor_write(int descriptor, struct slice content) {
    while (content.length) {
        ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, content.data, content.length));
        if (count < 0)
            return false;
        content = slice_skip(content, (size_t)count);
    }
    return true;
}

int descriptor_holding(struct slice content) {
    AUTO_CLOSE int descriptor = memfd_create("credproxy", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (descriptor < 0 || !descriptor_write(descriptor, content) || lseek(descriptor, 0, SEEK_SET) < 0 ||
        fcntl(descriptor, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return -1;
    return descriptor_take(&descriptor);
}

/* ENXIO means a pipe with no writer. */
static bool read_stream(int descriptor, bool is_pipe, size_t limit, struct buffer *content) {
    uint64_t deadline = clock_now() + WRITER_PATIENCE_MS;
    size_t start = buffer_length(content);
    struct pollfd watched = {descriptor, POLLIN};
    poll(&watched, 1, WRITER_ARRIVAL_MS);
    while (!descriptor_read(descriptor, limit - (buffer_length(content) - start), content)) {
        if (errno != EAGAIN)
            return false;
        uint64_t now = clock_now();
        if (now >= deadline) {
            errno = ETIMEDOUT;
            return false;
        }
        poll(&watched, 1, (int)(deadline - now));
    }
    errno = ENXIO;
    return !is_pipe || buffer_length(content) > start;
}

bool file_require_regular(const char *path, struct error *error) {
    struct stat status;
    return stat(path, &status) < 0 || S_ISREG(status.st_mode) ||
           fail(error, "%s is not a regular file", path);
}

bool file_read(const char *path, size_t limit, struct buffer *content, struct error *error) {
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status = {0};
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 &&
        (S_ISREG(status.st_mode) ? descriptor_read(descriptor, limit, content)
                                 : read_stream(descriptor, S_ISFIFO(status.st_mode), limit, content)))
        return true;
    if (errno == ENXIO && S_ISFIFO(status.st_mode))
        return fail(error, "cannot read %s: it is a pipe that nothing writes to", path);
    if (errno == ETIMEDOUT && descriptor >= 0 && !S_ISREG(status.st_mode))
        return fail(error, "cannot read %s: it is a pipe or a device, and did not end within %d s", path,
                    WRITER_PATIENCE_MS / SECONDS);
    if (errno == EFBIG)
        return fail(error, "%s is larger than the limit of %zu KiB", path, limit / 1024);
    return fail(error, "cannot read %s: %m", path);
}

bool file_read_optional_text(const char *path, size_t limit, struct buffer *content, struct error *error) {
    if (!file_read(path, limit, content, error))
        return errno == ENOENT || errno == ENOTDIR;
    struct slice text = buffer_slice(content);
    buffer_consume(content, slice_take_prefix_any_case(&text, SLICE("\xef\xbb\xbf")) ? 3 : 0);
    return true;
}

bool file_write(const char *path, mode_t mode, struct slice content, struct error *error) {
    AUTO_CLOSE int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    return (descriptor >= 0 && descriptor_write(descriptor, content)) ||
           fail(error, "cannot write %s: %m", path);
}

/* What root stores in a service user's folder must stay usable by that user. */
static bool give_to_folder_owner(int descriptor, const char *folder) {
    struct stat status;
    return geteuid() != 0 || (stat(folder, &status) == 0 && fchown(descriptor, status.st_uid, -1) == 0);
}

static bool copy_owner_and_mode(int descriptor, const struct stat *like) {
    return !like || (fchown(descriptor, like->st_uid, like->st_gid) == 0 &&
                     fchmod(descriptor, like->st_mode & ACCESSPERMS) == 0);
}

static bool publish(const char *path, struct slice content, int (*put_in_place)(const char *, const char *),
                    const struct stat *like, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    const char *folder = path_parent(&arena, path);
    char *draft = arena_format(&arena, "%s/.draft-XXXXXX", folder);
    AUTO_CLOSE int descriptor = mkostemp(draft, O_CLOEXEC);
    if (descriptor < 0)
        return fail(error, "cannot write in %s: %m", folder);
    bool published = (descriptor_write(descriptor, content) && give_to_folder_owner(descriptor, folder) &&
                      copy_owner_and_mode(descriptor, like) && fsync(descriptor) == 0 &&
                      (put_in_place(draft, path) == 0 || errno == EEXIST)) ||
                     fail(error, "cannot write %s: %m", path);
    unlink(draft);
    return published && folder_sync(folder, error);
}

bool file_publish(const char *path, struct slice content, struct error *error) {
    return publish(path, content, link, NULL, error);
}

bool file_replace(const char *path, struct slice content, struct error *error) {
    return publish(path, content, rename, NULL, error);
}

bool file_replace_alike(const char *path, struct slice content, struct error *error) {
    struct stat old;
    return publish(path, content, rename, stat(path, &old) == 0 ? &old : NULL, error);
}

bool folder_make(const char *path, mode_t mode, struct error *error) {
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return true;
    if (errno == ENOENT) {
        if (!folder_make_parent(path, mode, error))
            return false;
        if (mkdir(path, mode) == 0 || errno == EEXIST)
            return true;
    }
    return fail(error, "cannot make the folder %s: %m", path);
}

bool folder_make_parent(const char *path, mode_t mode, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    const char *parent = path_parent(&arena, path);
    return strcmp(parent, path) == 0 || folder_make(parent, mode, error);
}

bool folder_sync(const char *path, struct error *error) {
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (descriptor >= 0 && fsync(descriptor) == 0) || fail(error, "cannot sync %s: %m", path);
}

const char *path_parent(struct arena *arena, const char *path) {
    return dirname(arena_copy(arena, path, strlen(path)));
}

const char *path_last_name(struct arena *arena, const char *path) {
    return basename(arena_copy(arena, path, strlen(path)));
}

const char *path_absolute(struct arena *arena, const char *base, const char *path) {
    if (path[0] == '/')
        return arena_copy(arena, path, strlen(path));
    AUTO_FREE char *working = base ? NULL : getcwd(NULL, 0);
    if (!base)
        base = working ? working : "/proc/self/cwd";
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    return arena_format(arena, "%s/%s", strcmp(base, "/") == 0 ? "" : base, path);
}

const char *path_below(const char *folder, const char *path) {
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    bool is_below = strncmp(folder, path, length) == 0 && (path[length] == '/' || path[length] == 0);
    return is_below ? path + length : NULL;
}

const char *path_tidy(struct arena *arena, const char *absolute, bool takes_parents) {
    char *tidy = arena_new(arena, strlen(absolute) + 2);
    char *end = tidy;
    for (struct slice rest = slice_of(absolute), name; (name = slice_take_word(&rest, "/")).length;) {
        if (slice_equals(name, SLICE("..")) && !takes_parents)
            return NULL;
        if (slice_equals(name, SLICE(".."))) {
            while (end > tidy && *--end != '/')
                continue;
        } else if (!slice_equals(name, SLICE("."))) {
            *end++ = '/';
            end = mempcpy(end, name.data, name.length);
        }
    }
    *end = 0;
    return end == tidy ? "/" : tidy;
}

bool file_is_same(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

const char *program_find(struct arena *arena, const char *name, const char *search_path) {
    if (strchr(name, '/'))
        return access(name, F_OK) == 0 ? path_absolute(arena, NULL, name) : NULL;
    for (struct slice rest = slice_of(search_path), folder; (folder = slice_take_word(&rest, ":")).length;) {
        const char *path =
            path_absolute(arena, NULL, arena_format(arena, "%.*s/%s", SLICE_ARGS(folder), name));
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 0111))
            return path;
    }
    return NULL;
}
