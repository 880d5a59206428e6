#include "netpolicy/git/shadow.h"

#include "netpolicy/files/covers.h"
#include "netpolicy/git/carry.h"
#include "netpolicy/git/index.h"
#include "netpolicy/git/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The index comes out only in a form that can be checked. */
#define PLAIN_INDEX                                                                                    \
    "[core]\n\tsplitIndex = false\n[index]\n\trecordEndOfIndexEntries = false\n\trecordOffsetTable = " \
    "false\n"

enum {
    DEPTH_LIMIT = 32
};

struct making {
    struct shadow *shadow;
    struct mount *mount;
    const char *below;
};

int shadow_open_part(int top, const struct shadow_part *part) {
    struct open_how how = {O_RDONLY | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, top, part->path[0] ? part->path + 1 : ".", &how, sizeof how);
}

static int make_folder(int parent, const char *name) {
    return mkdirat(parent, name, 0777) < 0 ? -1 : folder_open(parent, name);
}

static bool copy_entry(int real, int copy, const struct entry *entry) {
    char link[PATH_MAX] = {0};
    if (entry->type == DT_LNK)
        return readlinkat(real, entry->name, link, sizeof link - 1) < 0 ||
               symlinkat(link, copy, entry->name) == 0;
    if (entry->type != DT_DIR)
        return entry->type != DT_REG || carry_file(real, copy, entry->name) || errno == ENOENT ||
               errno == EACCES;
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int from = folder_open(real, entry->name);
    AUTO_CLOSE int to = make_folder(copy, entry->name);
    entry_vector entries = folder_list(&arena, from);
    bool is_copied = to >= 0;
    vector_each (inner, &entries)
        is_copied = is_copied &&
                    (slice_ends_with(slice_of(inner->name), SLICE(".sample")) || copy_entry(from, to, inner));
    return is_copied;
}

static bool copy_config(struct arena *arena, int real, int copy, const char *name) {
    AUTO_BUFFER struct buffer text = {0};
    git_config config = git_config_read(arena, real, name);
    config = git_config_without_credentials(arena, &config);
    git_config_write(&config, &text);
    buffer_append(&text, SLICE(PLAIN_INDEX));
    return folder_write_file(copy, name, buffer_slice(&text), NULL);
}

static void note_submodule(const struct index_entry *entry, void *submodules) {
    if (entry->is_submodule && !table_get(submodules, NULL, entry->path))
        table_put(submodules, NULL, entry->path, submodules);
}

static bool add_part(const struct making *making, int real, int copy, const char *path, size_t hash_size,
                     unsigned depth) {
    struct arena *arena = making->shadow->arena;
    entry_vector entries = folder_list(arena, real);
    bool is_git = git_is_folder(&entries);
    git_config config = git_config_read(arena, real, "config");
    hash_size = config.count ? git_hash_size(&config) : hash_size;
    bool is_made = true;
    vector_each (entry, &entries) {
        const char *name = entry->name;
        const char *inner = arena_format(arena, "%s/%s", path, name);
        if (!is_made || (is_git && strncmp(name, SHADOW_PREFIX, strlen(SHADOW_PREFIX)) == 0))
            continue;
        if (entry->type == DT_DIR && depth < DEPTH_LIMIT &&
            (!is_git || strcmp(name, "modules") == 0 || strcmp(name, "worktrees") == 0)) {
            AUTO_CLOSE int from = folder_open(real, name);
            AUTO_CLOSE int to = make_folder(copy, name);
            is_made = to >= 0 && (from < 0 || add_part(making, from, to, inner, hash_size, depth + 1));
        } else if (entry->type == DT_DIR && name_is_listed(git_data_folders, name)) {
            const char *place = arena_format(arena, "%s%s", making->below, inner);
            is_made = mkdirat(copy, name, 0777) == 0;
            covers_add(arena, making->mount, (struct cover){COVER_BIND, place, place});
        } else if (strcmp(name, "config") == 0 || strcmp(name, "config.worktree") == 0) {
            is_made = copy_config(arena, real, copy, name);
        } else if (name_is_listed((const char *[]){"hooks", "commondir", "gitdir", NULL}, name) ||
                   name_is_listed(git_state_folders, name) || strncmp(name, "sharedindex.", 12) == 0) {
            is_made = copy_entry(real, copy, entry);
        }
    }
    if (!is_git || !is_made)
        return is_made;

    struct shadow_part part = {path, hash_size, arena_new(arena, sizeof(struct table)),
                               arena_new(arena, sizeof(struct table))};
    vector_push(arena, &making->shadow->parts, part);
    AUTO_BUFFER struct buffer index = {0};
    if (folder_read_file(real, "index", GIT_INDEX_SIZE_LIMIT, &index))
        git_index_read(buffer_slice(&index), hash_size, note_submodule, part.submodules);
    /* Its checkout may be out of view, and git would then prune it. */
    return !entries_find(&entries, "commondir") ||
           folder_write_file(copy, "locked", SLICE("it was made outside the sandbox\n"), NULL);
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
    shadow->made = status.st_ctim;
    covers_add(shadow->arena, mount,
               (struct cover){COVER_BIND, below, arena_format(shadow->arena, "%s/%s", below, shadow->name)});
    mkdirat(shadow->real, "logs", 0777); /* the first commit would make it in the shadow */
    return add_part(&(struct making){shadow, mount, below}, shadow->real, shadow->copy, "", 0, 0) &&
           carry_data_files(shadow, false);
}

void shadow_remove(struct shadow *shadow) {
    if (shadow->copy >= 0)
        folder_remove(shadow->real, shadow->name);
}

void shadow_close(struct shadow *shadow) {
    vector_each (part, &shadow->parts) {
        table_free(part->carried);
        table_free(part->submodules);
    }
    descriptor_close(&shadow->real);
    descriptor_close(&shadow->copy);
}
