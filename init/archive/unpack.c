#include "init/archive/unpack.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define DRAFT_PREFIX ".netpolicy-draft-"

enum {
    NANOSECONDS_PER_SECOND = 1000 * 1000 * 1000,
    NOWHERE = -1, /* as the folder of an item that is left out, which must still be read */
};

struct item {
    struct record record;
    int folder;
    const char *name;
    unsigned depth;
};

static bool refuse(struct unpacking *unpacking, const char *reason) {
    return fail(unpacking->error, "cannot write %.700s: %s", buffer_string(&unpacking->path), reason);
}

static bool check(struct unpacking *unpacking, bool has_worked) {
    return has_worked || refuse(unpacking, strerror(errno));
}

static bool require(struct unpacking *unpacking, bool is_well_formed) {
    return is_well_formed || refuse(unpacking, "what was sent is malformed");
}

/* Gives between one and `most` bytes, or none on failure. */
static struct slice take_some(struct unpacking *unpacking, uint64_t most) {
    struct buffer *unread = &unpacking->unread;
    if (!buffer_length(unread)) {
        buffer_clear(unread);
        ssize_t count =
            read(unpacking->input, buffer_reserve(unread, ARCHIVE_PIECE_SIZE), ARCHIVE_PIECE_SIZE);
        unpacking->is_cut_short = count <= 0;
        if (unpacking->is_cut_short)
            refuse(unpacking, "the copy was cut short");
        else
            buffer_commit(unread, (size_t)count);
    }
    struct slice piece = slice_first(buffer_slice(unread), most);
    buffer_consume(unread, piece.length);
    return piece;
}

static bool take(struct unpacking *unpacking, void *bytes, size_t count) {
    for (size_t done = 0; done < count;) {
        struct slice piece = take_some(unpacking, count - done);
        if (!piece.length)
            return false;
        memcpy((char *)bytes + done, piece.data, piece.length);
        done += piece.length;
    }
    return true;
}

/* `text` is zeroed, and has room for one more. */
static bool take_text(struct unpacking *unpacking, char *text, size_t length) {
    return take(unpacking, text, length) && require(unpacking, length && strlen(text) == length);
}

static bool spend(struct unpacking *unpacking, uint64_t bytes) {
    if (bytes > unpacking->room)
        return refuse(unpacking, ARCHIVE_TOO_LARGE);
    unpacking->room -= bytes;
    return true;
}

static struct timespec time_of(const struct record *record) {
    return (struct timespec){record->seconds, record->nanoseconds % NANOSECONDS_PER_SECOND};
}

static bool set_mode_and_time(const struct unpacking *unpacking, int opened, const struct record *record) {
    return fchmod(opened, record->mode & ACCESSPERMS & unpacking->allowed_modes) == 0 &&
           futimens(opened, (struct timespec[]){{0, UTIME_OMIT}, time_of(record)}) == 0;
}

static bool take_data(struct unpacking *unpacking, int file, const struct record *data) {
    if (file != NOWHERE && !check(unpacking, lseek(file, (off_t)data->offset, SEEK_SET) >= 0))
        return false;
    for (uint64_t left = data->size; left;) {
        struct slice piece = take_some(unpacking, left);
        if (!piece.length || (file != NOWHERE && !check(unpacking, descriptor_write(file, piece))))
            return false;
        left -= piece.length;
    }
    return true;
}

/* Each piece must lie behind the one before, so a stream cannot go on for longer than its stated sizes. */
static bool take_content(struct unpacking *unpacking, int file, uint64_t most) {
    uint64_t at = 0;
    for (struct record next; take(unpacking, &next, sizeof next); at = next.offset + next.size) {
        if (next.kind == RECORD_END)
            return require(unpacking, at <= next.size && next.size <= most) &&
                   (file == NOWHERE || at == next.size ||
                    check(unpacking, ftruncate(file, (off_t)next.size) == 0));
        if (!require(unpacking, next.kind == RECORD_DATA && next.size && at <= next.offset &&
                                    next.offset <= most && next.size <= most - next.offset) ||
            !take_data(unpacking, file, &next))
            return false;
    }
    return false;
}

static bool check_replaced(struct unpacking *unpacking, struct item *item) {
    struct stat old;
    if (fstatat(item->folder, item->name, &old, AT_SYMLINK_NOFOLLOW) < 0)
        return check(unpacking, errno == ENOENT);
    if (unpacking->keeps_mode && S_ISREG(old.st_mode))
        item->record.mode = old.st_mode & ACCESSPERMS;
    return S_ISREG(old.st_mode) || S_ISLNK(old.st_mode) ||
           refuse(unpacking,
                  S_ISDIR(old.st_mode) ? "a folder is there" : "a pipe, socket or device is there");
}

static bool publish(struct unpacking *unpacking, const struct item *item, bool is_whole) {
    if (is_whole && check(unpacking, renameat(item->folder, unpacking->draft, item->folder, item->name) == 0))
        return true;
    unlinkat(item->folder, unpacking->draft, 0);
    return false;
}

static bool is_mounted_file(const struct item *item) {
    struct statx status;
    return statx(item->folder, item->name, AT_SYMLINK_NOFOLLOW, STATX_TYPE, &status) == 0 &&
           S_ISREG(status.stx_mode) && (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static bool replace_content(int file, int draft) {
    if (ftruncate(file, 0) < 0)
        return false;
    off_t at = 0;
    ssize_t count;
    while ((count = sendfile(file, draft, &at, INT32_MAX)) > 0)
        continue;
    return count == 0 && close(dup(file)) == 0;
}

/* The folder around such a file is often read-only, so its draft is in /tmp. */
static bool overwrite(struct unpacking *unpacking, const struct item *item) {
    char path[] = "/tmp/" DRAFT_PREFIX "XXXXXX";
    AUTO_CLOSE int file = openat(item->folder, item->name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_CLOSE int draft = file < 0 ? -1 : mkostemp(path, O_CLOEXEC);
    return check(unpacking, draft >= 0 && unlink(path) == 0) &&
           take_content(unpacking, draft, item->record.size) &&
           check(unpacking, replace_content(file, draft));
}

static bool unpack_file(struct unpacking *unpacking, struct item *item) {
    if (!spend(unpacking, item->record.size) || !require(unpacking, item->record.size <= INT64_MAX))
        return false;
    if (item->folder == NOWHERE)
        return take_content(unpacking, NOWHERE, item->record.size);
    if (!check_replaced(unpacking, item))
        return false;
    if (unpacking->overwrites_mounts && is_mounted_file(item))
        return overwrite(unpacking, item);
    int file = openat(item->folder, unpacking->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return check(unpacking, false);
    if (unpacking->on_new_file)
        unpacking->on_new_file(file, item->name);
    bool is_whole = take_content(unpacking, file, item->record.size) &&
                    check(unpacking, set_mode_and_time(unpacking, file, &item->record));
    bool is_closed = close(file) == 0; /* some file systems report a failed write only here */
    return publish(unpacking, item, is_whole && check(unpacking, is_closed));
}

static bool unpack_link(struct unpacking *unpacking, struct item *item) {
    AUTO_FREE char *text = memory_new(PATH_MAX);
    if (!require(unpacking, item->record.size < PATH_MAX) || !take_text(unpacking, text, item->record.size))
        return false;
    return item->folder == NOWHERE ||
           (check_replaced(unpacking, item) &&
            publish(unpacking, item, check(unpacking, symlinkat(text, item->folder, unpacking->draft) == 0)));
}

static bool unpack_item(struct unpacking *unpacking, struct item *item);

static bool unpack_entry(struct unpacking *unpacking, struct item item) {
    char name[NAME_MAX + 1] = {0};
    if (!take_text(unpacking, name, item.record.name_length) ||
        !require(unpacking, !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0))
        return false;
    size_t path_end = unpacking->path.end;
    if (!slice_ends_with(buffer_slice(&unpacking->path), SLICE("/")))
        buffer_append_byte(&unpacking->path, '/');
    buffer_append(&unpacking->path, slice_of(name));
    if (item.depth > ARCHIVE_DEPTH_LIMIT)
        return refuse(unpacking, "it lies too deep");
    if (!unpacking->most_items--)
        return refuse(unpacking, "the copy has more files than the file system has room for");
    const char *reason =
        unpacking->objection && item.folder != NOWHERE
            ? unpacking->objection(unpacking->context, buffer_string(&unpacking->path), item.record.kind)
            : NULL;
    if (reason) {
        log_line("left out %.2000s: %s", buffer_string(&unpacking->path), reason);
        item.folder = NOWHERE;
    }
    item.name = name;
    bool is_unpacked = spend(unpacking, ITEM_COST) && unpack_item(unpacking, &item);
    unpacking->path.end = path_end;
    return is_unpacked;
}

static bool unpack_entries(struct unpacking *unpacking, int folder, unsigned depth) {
    for (struct item item = {.folder = folder, .depth = depth};
         take(unpacking, &item.record, sizeof item.record);) {
        if (item.record.kind == RECORD_END)
            return true;
        if (!unpack_entry(unpacking, item))
            return false;
    }
    return false;
}

static bool confine_at_top(struct unpacking *unpacking, const struct item *item, int folder) {
    return item->depth || !unpacking->confine ||
           unpacking->confine(folder, item->record.kind == RECORD_FOLDER, unpacking->error);
}

/* A folder that was there already keeps its own mode. */
static bool unpack_folder(struct unpacking *unpacking, const struct item *item) {
    if (item->folder == NOWHERE)
        return unpack_entries(unpacking, NOWHERE, item->depth + 1);
    bool is_new = mkdirat(item->folder, item->name, 0700) == 0;
    if (!check(unpacking, is_new || errno == EEXIST))
        return false;
    AUTO_CLOSE int folder = folder_open(item->folder, item->name);
    if (folder < 0)
        return refuse(unpacking, errno == ENOTDIR ? "a file or a link is there" : strerror(errno));
    bool is_filled =
        confine_at_top(unpacking, item, folder) && unpack_entries(unpacking, folder, item->depth + 1);
    bool is_marked = !is_new || set_mode_and_time(unpacking, folder, &item->record);
    return is_filled && check(unpacking, is_marked);
}

static bool unpack_item(struct unpacking *unpacking, struct item *item) {
    if (item->record.kind == RECORD_FOLDER)
        return unpack_folder(unpacking, item);
    return require(unpacking, item->record.kind == RECORD_FILE || item->record.kind == RECORD_LINK) &&
           confine_at_top(unpacking, item, item->folder) &&
           (item->record.kind == RECORD_FILE ? unpack_file : unpack_link)(unpacking, item);
}

const char *destination_choose(struct arena *arena, const char *path, bool is_folder, const char *source_name,
                               struct destination *destination) {
    if (is_folder) {
        bool is_content = strcmp(source_name, ".") == 0;
        *destination = (struct destination){-1, source_name,
                                            is_content ? path : path_absolute(arena, path, source_name)};
        return path;
    }
    *destination = (struct destination){-1, path_last_name(arena, path), path,
                                        slice_ends_with(slice_of(path), SLICE("/"))};
    return path_parent(arena, path);
}

bool archive_unpack(struct unpacking *unpacking, const struct destination *destination) {
    struct item top = {.folder = destination->folder, .name = destination->name};
    random_hex(stpcpy(unpacking->draft, DRAFT_PREFIX), 16);
    buffer_append(&unpacking->path, slice_of(destination->path));
    bool is_unpacked = take(unpacking, &top.record, sizeof top.record) &&
                       require(unpacking, !top.record.name_length) &&
                       require(unpacking, top.record.kind != RECORD_LINK || !unpacking->refuses_lone_link) &&
                       (top.record.kind == RECORD_FOLDER || !destination->needs_folder ||
                        refuse(unpacking, "there is no such folder")) &&
                       unpack_item(unpacking, &top);
    buffer_free(&unpacking->path);
    buffer_free(&unpacking->unread);
    return is_unpacked;
}
