#include "netpolicy/git/logs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    DEPTH_LIMIT = 32
};

struct log_folder {
    struct shadow *shadow;
    struct shadow_part *part;
    const char *path; /* in the part */
    int real;         /* each is -1 if that side has no such folder */
    int copy;
    unsigned depth;
};

static bool copy_log(int from, int to, const char *name, struct stamp source, struct stamp *target) {
    if (!source.inode)
        return !target->inode || stamp_remove_file(to, name, target);
    AUTO_BUFFER struct buffer content = {0};
    struct stat status;
    return folder_load_file(from, name, GIT_INDEX_SIZE_LIMIT, &content, &status) &&
           stamp_replace_file(to, name, buffer_slice(&content), &status, target);
}

static bool carry_log(const struct log_folder *folder, const char *name, const char *path) {
    struct carried now = {stamp_of(folder->real, name), stamp_of(folder->copy, name)};
    if (!now.real.inode && !now.copy.inode)
        return true;
    struct carried *last = table_get(&folder->part->logs, NULL, slice_of(path));
    if (!last) {
        last = arena_new(folder->shadow->arena, sizeof *last);
        table_put(&folder->part->logs, NULL, slice_of(path), last);
    }
    bool has_real_changed = stamps_differ(now.real, last->real);
    bool is_carried = true;
    /* To write a log counts for more than to remove it. */
    if (stamps_differ(now.copy, last->copy) && (now.copy.inode || !has_real_changed))
        is_carried = copy_log(folder->copy, folder->real, name, now.copy, &now.real);
    else if (has_real_changed)
        is_carried = copy_log(folder->real, folder->copy, name, now.real, &now.copy);
    if (is_carried)
        *last = now;
    return is_carried;
}

/* False if it is there and cannot be opened, which must not pass for its removal. */
static bool open_or_make(int parent, const char *name, int *folder, bool *was_missing) {
    if ((*folder = folder_open(parent, name)) >= 0)
        return true;
    if (parent >= 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
        return false;
    *was_missing = true;
    *folder = mkdirat(parent, name, 0777) == 0 ? folder_open(parent, name) : -1;
    return true;
}

static bool carry_log_entries(const struct log_folder *folder);

static bool carry_log_folder(const struct log_folder *parent, const char *name, const char *path) {
    AUTO_CLOSE int real = -1;
    AUTO_CLOSE int copy = -1;
    bool was_missing = false;
    if (parent->depth == DEPTH_LIMIT || !open_or_make(parent->real, name, &real, &was_missing) ||
        !open_or_make(parent->copy, name, &copy, &was_missing))
        return false;
    bool is_carried = carry_log_entries(
        &(struct log_folder){parent->shadow, parent->part, path, real, copy, parent->depth + 1});
    if (was_missing) { /* these fail unless it was removed on one side, and is now empty */
        unlinkat(parent->real, name, AT_REMOVEDIR);
        unlinkat(parent->copy, name, AT_REMOVEDIR);
    }
    return is_carried;
}

/* The branch a/b can take the place of the branch a, and the reverse; so a name may be a file on one side and
 * a folder on the other. */
static bool carry_log_entry(const struct log_folder *folder, const struct entry *entry) {
    if (slice_ends_with(slice_of(entry->name), SLICE(".lock")))
        return true;
    AUTO_FREE char *path = memory_format("%s/%s", folder->path, entry->name);
    bool is_carried = carry_log(folder, entry->name, path);
    if (entry->type != DT_DIR)
        return is_carried;
    return carry_log_folder(folder, entry->name, path) &&
           (is_carried || carry_log(folder, entry->name, path));
}

static bool carry_log_entries(const struct log_folder *folder) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_TABLE struct table seen = {0};
    entry_vector sides[] = {folder_list(&arena, folder->real), folder_list(&arena, folder->copy)};
    bool is_carried = true;
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        vector_each (entry, &sides[i]) {
            const struct entry *other = table_get(&seen, NULL, slice_of(entry->name));
            if (!other)
                table_put(&seen, NULL, slice_of(entry->name), entry);
            if (!other || other->type != entry->type)
                is_carried &= carry_log_entry(folder, entry);
        }
    return is_carried;
}

bool logs_carry(struct shadow *shadow) {
    bool is_carried = true;
    vector_each (part, &shadow->parts) {
        AUTO_CLOSE int real = shadow_open(shadow->real, part->path);
        AUTO_CLOSE int copy = shadow_open(shadow->copy, part->path);
        if (real >= 0 && copy >= 0 && (folder_has(real, GIT_LOGS) || folder_has(copy, GIT_LOGS)))
            is_carried &= carry_log_folder(&(struct log_folder){shadow, part, "", real, copy}, GIT_LOGS, "");
    }
    return is_carried;
}
