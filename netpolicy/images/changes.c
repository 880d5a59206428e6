#include "netpolicy/images/changes.h"

#include "base/file.h"
#include "base/table.h"
#include "base/walk.h"
#include "netpolicy/images/tar.h"
#include "netpolicy/mounts/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/param.h>
#include <sys/xattr.h>
#include <unistd.h>

#define WHITEOUT ".wh."
#define OPAQUE_WHITEOUT WHITEOUT WHITEOUT ".opq"
#define OVERLAY_ATTRIBUTES "user.overlay."

enum {
    CHUNK_SIZE = 256 * 1024,
    PATH_LIMIT = 4000, /* umoci must fit it, behind a folder's name, into PATH_MAX */
    NOTICES_LIMIT = 16 * 1024,
};

struct packing {
    struct changes *changes;
    struct error *error;
    bool has_failed;
    struct buffer out;
    struct arena arena;
    struct table first_names; /* of the files with several, by inode */
};

static bool flush(struct packing *packing, size_t least) {
    if (buffer_length(&packing->out) < least)
        return true;
    bool is_written = descriptor_write(packing->changes->archive, buffer_slice(&packing->out));
    buffer_clear(&packing->out);
    return is_written || fail(packing->error, "cannot write the layer: %m");
}

static void notice(struct packing *packing, const char *path, const char *text) {
    struct buffer *notices = &packing->changes->notices;
    if (buffer_length(notices) > NOTICES_LIMIT)
        return;
    buffer_append_format(notices, "/%s %s%s", path, text,
                         buffer_length(notices) + strlen(path) > NOTICES_LIMIT ? "; there may be more" : "");
    buffer_append_byte(notices, 0);
}

/* The end of each chunk is held back, since the CA may begin in it. */
static bool add_content(struct packing *packing, int file, const struct tar_entry *entry) {
    AUTO_BUFFER struct buffer held = {0};
    const struct authority *authority = &packing->changes->authority;
    bool has_authority = false;
    for (uint64_t left = (uint64_t)entry->status.st_size; left;) {
        size_t wanted = MIN(left, CHUNK_SIZE);
        ssize_t count = read(file, buffer_reserve(&held, wanted), wanted);
        if (count <= 0)
            return count ? fail(packing->error, "cannot read /%s: %m", entry->path)
                         : fail(packing->error, "/%s shrank while it was read; try again", entry->path);
        buffer_commit(&held, (size_t)count);
        left -= (size_t)count;
        has_authority |= authority_blank(authority, &held);
        size_t ready = buffer_length(&held) - (left ? MIN(buffer_length(&held), authority->pem.length) : 0);
        buffer_append(&packing->out, slice_first(buffer_slice(&held), ready));
        buffer_consume(&held, ready);
        if (!flush(packing, CHUNK_SIZE))
            return false;
    }
    if (has_authority)
        notice(packing, entry->path, "is saved without its copy of the proxy's CA");
    tar_add_padding(&packing->out, (uint64_t)entry->status.st_size);
    return true;
}

/* A record's key cannot hold '='. The other kinds of attribute belong to the host. */
static bool is_saved_attribute(const char *name) {
    struct slice rest = slice_of(name);
    return !strchr(name, '=') && !slice_take_prefix(&rest, SLICE(OVERLAY_ATTRIBUTES)) &&
           (slice_take_prefix(&rest, SLICE("user.")) ||
            slice_take_prefix(&rest, SLICE("system.posix_acl_")) || strcmp(name, "security.capability") == 0);
}

static void add_attributes(int file, struct buffer *records) {
    static char names[XATTR_LIST_MAX];
    static char value[XATTR_SIZE_MAX];
    ssize_t size = flistxattr(file, names, sizeof names);
    for (const char *name = names; name < names + MAX(size, 0); name += strlen(name) + 1) {
        ssize_t length = is_saved_attribute(name) ? fgetxattr(file, name, value, sizeof value) : -1;
        AUTO_FREE char *key = memory_format("SCHILY.xattr.%s", name);
        if (length >= 0)
            tar_add_record(records, key, (struct slice){value, (size_t)length});
    }
}

static const char *find_earlier_name(struct packing *packing, const struct tar_entry *entry) {
    struct slice inode = {(const char *)&entry->status.st_ino, sizeof entry->status.st_ino};
    if (entry->type != REGTYPE || entry->status.st_nlink < 2)
        return NULL;
    const char *earlier = table_get(&packing->first_names, NULL, inode);
    if (!earlier)
        table_put(&packing->first_names, NULL, inode, arena_format(&packing->arena, "%s", entry->path));
    return earlier;
}

/* `entry` has its path and type; the rest is taken from the open file. */
static bool add_open(struct packing *packing, int file, struct tar_entry entry) {
    AUTO_BUFFER struct buffer records = {0};
    if (fstat(file, &entry.status) < 0 || (entry.type == REGTYPE && !S_ISREG(entry.status.st_mode)))
        return fail(packing->error, "/%s was replaced while it was read; try again", entry.path);
    if ((entry.link = find_earlier_name(packing, &entry)))
        entry.type = LNKTYPE;
    else
        add_attributes(file, &records);
    entry.records = buffer_slice(&records);
    tar_add_header(&packing->out, &entry);
    return entry.type != REGTYPE || add_content(packing, file, &entry);
}

static const char *path_in(const struct folder *folder, const char *prefix, const char *name) {
    return arena_format(folder->arena, "%s/%s%s", folder->path, prefix, name) + 1;
}

static void add_whiteout(struct packing *packing, const char *path) {
    tar_add_header(&packing->out, &(struct tar_entry){REGTYPE, path});
}

/* A tool may copy our links, and `openssl rehash` makes one to our CA. The next sandbox gets its own. */
static bool leads_to_own_file(const char *target) {
    return path_below(IMAGE_OWN_FILES, target) || strcmp(target, AUTHORITY_NAME) == 0;
}

static void add_link(struct packing *packing, int folder, const char *name, struct tar_entry entry) {
    char target[PATH_MAX] = {0};
    entry.type = SYMTYPE;
    entry.link = target;
    if (readlinkat(folder, name, target, sizeof target - 1) > 0 && !leads_to_own_file(target))
        tar_add_header(&packing->out, &entry);
}

/* What vanishes meanwhile is passed over. */
static bool add_entry(struct packing *packing, const struct folder *folder, const char *name) {
    struct tar_entry entry = {REGTYPE, path_in(folder, "", name)};
    if (strncmp(name, WHITEOUT, strlen(WHITEOUT)) == 0)
        return fail(packing->error, "no image can hold /%s, since such a name marks a deletion", entry.path);
    if (strlen(entry.path) > PATH_LIMIT)
        return fail(packing->error, "the path /%.100s... is longer than %d bytes", entry.path, PATH_LIMIT);
    if (fstatat(folder->descriptor, name, &entry.status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || fail(packing->error, "cannot read /%s: %m", entry.path);
    if (S_ISREG(entry.status.st_mode)) {
        AUTO_CLOSE int file =
            openat(folder->descriptor, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        return file < 0 ? errno == ENOENT || fail(packing->error, "cannot read /%s: %m", entry.path)
                        : add_open(packing, file, entry);
    }
    entry.type = FIFOTYPE;
    if (S_ISLNK(entry.status.st_mode))
        add_link(packing, folder->descriptor, name, entry);
    else if (S_ISFIFO(entry.status.st_mode))
        tar_add_header(&packing->out, &entry);
    else if (S_ISCHR(entry.status.st_mode)) /* the overlay's mark for a deletion; no other can be made */
        add_whiteout(packing, path_in(folder, WHITEOUT, name));
    else if (!S_ISDIR(entry.status.st_mode))
        notice(packing, entry.path, "is a socket, and is left out");
    return true;
}

static bool add_folder(struct packing *packing, const struct folder *folder) {
    char opaque = 0;
    if (folder->path[0] &&
        !add_open(packing, folder->descriptor, (struct tar_entry){DIRTYPE, folder->path + 1}))
        return false;
    if (fgetxattr(folder->descriptor, OVERLAY_ATTRIBUTES "opaque", &opaque, 1) == 1 && opaque == 'y')
        add_whiteout(packing, path_in(folder, OPAQUE_WHITEOUT, ""));
    vector_each (entry, &folder->entries)
        if (!add_entry(packing, folder, entry->name) || !flush(packing, CHUNK_SIZE))
            return false;
    return true;
}

static void visit(struct folder *folder, void *context) {
    struct packing *packing = context;
    packing->has_failed = packing->has_failed || !add_folder(packing, folder);
    if (packing->has_failed)
        folder->entries.count = 0;
}

bool changes_pack(struct changes *changes, struct error *error) {
    struct packing packing = {changes, error};
    bool is_whole = folder_walk(changes->folder, ".", visit, &packing);
    tar_add_end(&packing.out);
    bool is_packed = !packing.has_failed &&
                     (is_whole || fail(error, "a folder was moved while it was read; try again")) &&
                     flush(&packing, 0);
    buffer_free(&packing.out);
    arena_free(&packing.arena);
    table_free(&packing.first_names);
    return is_packed;
}
