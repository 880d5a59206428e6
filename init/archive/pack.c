#include "init/archive/pack.h"

#include "base/file.h"
#include "base/folder.h"
#include "init/archive/record.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <time.h>
#include <unistd.h>

enum {
    BLOCK_SIZE = 512, /* the unit of st_blocks */
};

static bool refuse(struct packing *packing, const char *reason) {
    return fail(packing->error, "cannot read %.700s: %s", buffer_string(&packing->path), reason);
}

static bool flush(struct packing *packing, size_t least) {
    if (buffer_length(&packing->pending) < least)
        return true;
    packing->is_unheard = !descriptor_write(packing->output, buffer_slice(&packing->pending));
    buffer_clear(&packing->pending);
    return !packing->is_unheard || fail(packing->error, "the copy was cut short");
}

static bool put(struct packing *packing, struct record record, struct slice rest) {
    buffer_append(&packing->pending, SLICE_OF_STRUCT(record));
    buffer_append(&packing->pending, rest);
    return flush(packing, ARCHIVE_PIECE_SIZE);
}

static bool begin(struct packing *packing, enum record_kind kind, const char *name,
                  const struct stat *status) {
    return put(packing,
               (struct record){.kind = (uint8_t)kind,
                               .name_length = (uint8_t)strlen(name),
                               .mode = status->st_mode & ACCESSPERMS,
                               .nanoseconds = (uint32_t)status->st_mtim.tv_nsec,
                               .seconds = status->st_mtim.tv_sec,
                               .size = (uint64_t)status->st_size},
               slice_of(name));
}

static bool end(struct packing *packing, off_t size) {
    return put(packing, (struct record){.kind = RECORD_END, .size = (uint64_t)size}, SLICE(""));
}

/* Moves `*at` up to `stop`, or to the end of the file if that comes first. */
static bool put_data(struct packing *packing, int file, off_t *at, off_t stop) {
    while (*at < stop) {
        struct record record = {.kind = RECORD_DATA, .offset = (uint64_t)*at};
        size_t wanted = stop - *at < ARCHIVE_PIECE_SIZE ? (size_t)(stop - *at) : ARCHIVE_PIECE_SIZE;
        char *room = buffer_reserve(&packing->pending, sizeof record + wanted);
        ssize_t count = read(file, room + sizeof record, wanted);
        if (count <= 0)
            return count == 0 || refuse(packing, strerror(errno));
        record.size = (uint64_t)count;
        memcpy(room, &record, sizeof record);
        buffer_commit(&packing->pending, sizeof record + record.size);
        *at += count;
        if (!flush(packing, ARCHIVE_PIECE_SIZE))
            return false;
    }
    return true;
}

static bool put_sparse(struct packing *packing, int file, off_t size) {
    for (off_t at = 0; at < size;) {
        if ((at = lseek(file, at, SEEK_DATA)) < 0)
            return errno == ENXIO || refuse(packing, strerror(errno));
        off_t stop = lseek(file, at, SEEK_HOLE);
        if (stop < 0 || lseek(file, at, SEEK_SET) < 0)
            return refuse(packing, strerror(errno));
        off_t start = at;
        if (!put_data(packing, file, &at, stop < size ? stop : size))
            return false;
        if (at == start && at < size)
            return refuse(packing, "it changed while it was read");
    }
    return true;
}

/* It stops at the size that the file had when it was opened, so one that keeps growing has an end. */
static bool pack_file(struct packing *packing, int file, const char *name, const struct stat *status) {
    off_t size = status->st_size;
    off_t at = 0;
    if (!size && read(file, &(char){0}, 1) > 0 && lseek(file, 0, SEEK_END) <= 0)
        return refuse(packing, "it has content but no size, as files in /proc do; copy it to or from -");
    if (!begin(packing, RECORD_FILE, name, status))
        return false;
    if (size > ARCHIVE_PIECE_SIZE && status->st_blocks < size / BLOCK_SIZE)
        return put_sparse(packing, file, size) && end(packing, size);
    return put_data(packing, file, &at, size) && end(packing, at);
}

static bool pack_link(struct packing *packing, int folder, const char *name, const char *sent_name,
                      struct stat *status) {
    AUTO_FREE char *text = memory_new(PATH_MAX);
    if ((status->st_size = readlinkat(folder, name, text, PATH_MAX)) < 0)
        return refuse(packing, strerror(errno));
    bool is_begun = begin(packing, RECORD_LINK, sent_name, status);
    buffer_append(&packing->pending, (struct slice){text, (size_t)status->st_size});
    return is_begun;
}

static bool pack_item(struct packing *packing, int folder, const char *name, unsigned depth);

static bool pack_folder(struct packing *packing, int folder, const char *name, const struct stat *status,
                        unsigned depth) {
    AUTO_ARENA struct arena arena = {0};
    entry_vector entries = {0};
    if (!folder_read(&arena, folder, &entries))
        return refuse(packing, strerror(errno));
    if (!begin(packing, RECORD_FOLDER, name, status))
        return false;
    size_t path_end = packing->path.end;
    vector_each (entry, &entries) {
        if (!slice_ends_with(buffer_slice(&packing->path), SLICE("/")))
            buffer_append_byte(&packing->path, '/');
        buffer_append(&packing->path, slice_of(entry->name));
        if (!pack_item(packing, folder, entry->name, depth + 1))
            return false;
        packing->path.end = path_end;
    }
    return end(packing, 0);
}

static bool leave_out(struct packing *packing, unsigned depth, const char *reason) {
    if (!depth)
        return refuse(packing, reason);
    log_line("left out %.2000s: %s", buffer_string(&packing->path), reason);
    return true;
}

static bool pack_item(struct packing *packing, int folder, const char *name, unsigned depth) {
    const char *sent_name = depth ? name : "";
    struct stat status;
    if (depth > ARCHIVE_DEPTH_LIMIT || strlen(sent_name) > NAME_MAX)
        return refuse(packing, "it lies too deep, or its name is too long");
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? leave_out(packing, depth, strerror(errno))
                               : refuse(packing, strerror(errno));
    if (S_ISLNK(status.st_mode))
        return pack_link(packing, folder, name, sent_name, &status);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return leave_out(packing, depth, "it is a pipe, a socket or a device");
    AUTO_CLOSE int opened = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (opened < 0 || fstat(opened, &status) < 0)
        return refuse(packing, strerror(errno));
    const char *reason =
        packing->objection
            ? packing->objection(packing->context, buffer_string(&packing->path), opened, &status)
            : NULL;
    if (reason)
        return leave_out(packing, depth, reason);
    if (S_ISDIR(status.st_mode))
        return pack_folder(packing, opened, sent_name, &status, depth);
    return S_ISREG(status.st_mode) ? pack_file(packing, opened, sent_name, &status)
                                   : refuse(packing, "it changed while it was read");
}

static bool finish(struct packing *packing, bool is_packed) {
    is_packed = is_packed && flush(packing, 0);
    buffer_free(&packing->path);
    buffer_free(&packing->pending);
    return is_packed;
}

bool archive_pack(struct packing *packing, int folder, const char *name, const char *path) {
    buffer_append(&packing->path, slice_of(path));
    return finish(packing, pack_item(packing, folder, name, 0));
}

bool archive_pack_bytes(struct packing *packing, int input, const char *path) {
    struct stat status = {.st_mode = 0644, .st_size = INT64_MAX};
    off_t at = 0;
    clock_gettime(CLOCK_REALTIME, &status.st_mtim);
    buffer_append(&packing->path, slice_of(path));
    return finish(packing, begin(packing, RECORD_FILE, "", &status) &&
                               put_data(packing, input, &at, INT64_MAX) && end(packing, at));
}
