#include "netpolicy/git/shadow.h"

#include "netpolicy/files/covers.h"
#include "netpolicy/git/carry.h"
#include "netpolicy/git/handover.h"
#include "netpolicy/git/index.h"
#include "netpolicy/git/logs.h"
#include "netpolicy/git/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    DEPTH_LIMIT = 32
};

struct making {
    struct shadow *shadow;
    struct mount *mount;
    const char *below;
};

int shadow_open(int top, const char *path) {
    struct open_how how = {O_RDONLY | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, top, path[0] ? path + 1 : ".", &how, sizeof how);
}

static int make_folder(int parent, const char *name) {
    return mkdirat(parent, name, 0777) < 0 ? -1 : folder_open(parent, name);
}

static bool copy_file(int real, int copy, const char *name) {
    AUTO_BUFFER struct buffer content = {0};
    struct stat status;
    return folder_load_file(real, name, GIT_INDEX_SIZE_LIMIT, &content, &status)
               ? folder_write_file(copy, name, buffer_slice(&content), &status)
               : errno == ENOENT || errno == EACCES;
}

static bool copy_link(int real, int copy, const char *name) {
    char link[PATH_MAX] = {0};
    return readlinkat(real, name, link, sizeof link - 1) < 0 || symlinkat(link, copy, name) == 0;
}

static bool copy_entry(int real, int copy, const struct entry *entry, unsigned depth) {
    if (entry->type == DT_LNK)
        return copy_link(real, copy, entry->name);
    if (entry->type != DT_DIR || depth == DEPTH_LIMIT)
        return entry->type != DT_REG || copy_file(real, copy, entry->name);
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int from = folder_open(real, entry->name);
    AUTO_CLOSE int to = make_folder(copy, entry->name);
    entry_vector entries = folder_list(&arena, from);
    bool is_copied = to >= 0;
    vector_each (inner, &entries)
        if (is_copied && !slice_ends_with(slice_of(inner->name), SLICE(".sample")))
            is_copied = copy_entry(from, to, inner, depth + 1);
    return is_copied;
}

static bool is_copied_once(const char *name) {
    static const char *const names[] = {"hooks", "commondir", "gitdir", NULL};
    return name_is_listed(names, name) || name_is_listed(git_state_folders, name) ||
           strncmp(name, "sharedindex.", strlen("sharedindex.")) == 0;
}

static void note_submodule(const struct index_entry *entry, void *submodules) {
    if (entry->is_submodule && !table_get(submodules, NULL, entry->path))
        table_put(submodules, NULL, entry->path, submodules);
}

static bool fill_part(const struct making *making, struct shadow_part *part, int real, int copy,
                      const entry_vector *entries) {
    struct arena *arena = making->shadow->arena;
    vector_each (entry, entries) {
        if (is_copied_once(entry->name) && !copy_entry(real, copy, entry, 0))
            return false;
        if (entry->type != DT_DIR || !name_is_listed(git_data_folders, entry->name) ||
            strcmp(entry->name, GIT_LOGS) == 0)
            continue;
        const char *place = arena_format(arena, "%s%s/%s", making->below, part->path, entry->name);
        covers_add(arena, making->mount, (struct cover){COVER_BIND, place, place});
        if (mkdirat(copy, entry->name, 0777) < 0)
            return false;
    }
    handover_note_states(part, real, copy);
    AUTO_BUFFER struct buffer index = {0};
    if (folder_read_file(real, "index", GIT_INDEX_SIZE_LIMIT, &index))
        git_index_read(buffer_slice(&index), part->hash_size, note_submodule, &part->submodules);
    /* A worktree's checkout may be out of view, and git would then prune it. */
    return settings_copy_in(arena, part, real, copy) &&
           (!entries_find(entries, "commondir") ||
            folder_write_file(copy, "locked", SLICE("it was made outside the sandbox\n"), NULL));
}

/* For a git folder, or a folder on the way to one. */
static bool add_parts(const struct making *making, int real, int copy, const char *path, size_t hash_size,
                      unsigned depth) {
    struct shadow *shadow = making->shadow;
    entry_vector entries = folder_list(shadow->arena, real);
    bool is_git = git_is_folder(&entries);
    git_config config = git_config_read(shadow->arena, real, "config");
    hash_size = config.count ? git_hash_size(&config) : hash_size;
    vector_each (entry, &entries) {
        if (entry->type != DT_DIR || depth == DEPTH_LIMIT ||
            (is_git && strcmp(entry->name, "modules") != 0 && strcmp(entry->name, "worktrees") != 0))
            continue;
        AUTO_CLOSE int from = folder_open(real, entry->name);
        AUTO_CLOSE int to = make_folder(copy, entry->name);
        const char *inner = arena_format(shadow->arena, "%s/%s", path, entry->name);
        if (to < 0 || !add_parts(making, from, to, inner, hash_size, depth + 1))
            return false;
    }
    if (!is_git)
        return true;
    vector_push(shadow->arena, &shadow->parts, ((struct shadow_part){path, hash_size}));
    return fill_part(making, &shadow->parts.items[shadow->parts.count - 1], real, copy, &entries);
}

/* Only a crash of the whole machine, or of the janitor too, leaves one. */
static void remove_abandoned(struct arena *arena, int real) {
    entry_vector entries = folder_list(arena, real);
    vector_each (entry, &entries) {
        AUTO_CLOSE int other = strncmp(entry->name, SHADOW_PREFIX, strlen(SHADOW_PREFIX)) == 0
                                   ? folder_open(real, entry->name)
                                   : -1;
        if (other >= 0 && flock(other, LOCK_EX | LOCK_NB) == 0)
            folder_remove(real, entry->name);
    }
}

bool shadow_make(struct shadow *shadow, struct mount *mount, const char *below) {
    flock(shadow->real, LOCK_EX); /* so that nobody takes a new one for abandoned */
    remove_abandoned(shadow->arena, shadow->real);
    shadow->copy = make_folder(shadow->real, shadow->name);
    flock(shadow->copy, LOCK_EX);
    flock(shadow->real, LOCK_UN);
    struct stat status;
    if (shadow->copy < 0 || fstat(shadow->copy, &status) < 0)
        return false;
    shadow->owner = (struct index_owner){status.st_uid, status.st_gid};
    covers_add(shadow->arena, mount,
               (struct cover){COVER_BIND, below, arena_format(shadow->arena, "%s/%s", below, shadow->name)});
    if (!add_parts(&(struct making){shadow, mount, below}, shadow->real, shadow->copy, "", 0, 0))
        return false;
    logs_carry(shadow); /* git works without them, and the janitor tries again */
    return carry_data_files(shadow, CARRY_WHILE_RUNNING);
}

void shadow_remove(struct shadow *shadow) {
    if (shadow->copy >= 0)
        folder_remove(shadow->real, shadow->name);
}

void shadow_close(struct shadow *shadow) {
    vector_each (part, &shadow->parts) {
        table_free(&part->submodules);
        table_free(&part->logs);
        buffer_free(&part->packed_refs);
    }
    descriptor_close(&shadow->real);
    descriptor_close(&shadow->copy);
}
