#include "netpolicy/guards/aside.h"

#include "base/file.h"
#include "base/system.h"
#include "base/walk.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/host/names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Git prints the path that it cannot find, and so shows this message. No such path can ever exist below
 * /dev/null. */
#define SIGNPOST "gitdir: /dev/null/netpolicy set this repository aside; see netpolicy restore --help\n"
#define IGNORE_ALL "# netpolicy set this folder aside.\n*\n"

/* Gives the owner full access to the folder, since a sandbox could make it read-only to keep something from
 * being moved. */
static int writable(int folder) {
    struct stat status;
    AUTO_FREE char *path = memory_format("/proc/self/fd/%d", folder);
    if (fstat(folder, &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(path, (status.st_mode & ALLPERMS) | S_IRWXU);
    return folder;
}

static bool write_new(int folder, const char *name, struct slice content, mode_t mode) {
    AUTO_CLOSE int file = openat(writable(folder), name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return file >= 0 && descriptor_write(file, content);
}

/* Frees the name by renaming whatever has it, so that nothing is lost. */
static bool make_room(int folder, const char *name) {
    char ending[9];
    random_hex(ending, sizeof ending - 1);
    AUTO_FREE char *other = memory_format("%.200s-%s", name, ending);
    return renameat(writable(folder), name, folder, other) == 0 || errno == ENOENT;
}

static bool rename_with_ending(int parent, const char *name, const char *ending) {
    AUTO_FREE char *new = memory_format("%s%s", name, ending);
    return make_room(parent, new) && renameat(parent, name, parent, new) == 0;
}

bool aside_move(int parent, const char *name) {
    if (!rename_with_ending(parent, name, ASIDE_ENDING))
        return false;
    AUTO_FREE char *moved = memory_format("%s" ASIDE_ENDING, name);
    AUTO_CLOSE int folder = openat(parent, moved, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder >= 0)
        write_new(folder, ".gitignore", SLICE(IGNORE_ALL), 0666);
    return true;
}

bool aside_is_signpost(int folder) {
    return folder_file_equals(folder, ".git", SLICE(SIGNPOST));
}

static void disable_head(struct folder *folder, void *has_failed) {
    if (git_is_folder(&folder->entries))
        *(bool *)has_failed |=
            !aside_move(folder->descriptor, entries_find_any_case(&folder->entries, "HEAD")->name);
}

/* Each HEAD in the moved folder is set aside too. Otherwise git would still open the repository from a shell
 * inside it, or through a .git file. */
bool aside_move_repository(int parent, const char *name) {
    AUTO_FREE char *moved = memory_format("%s" ASIDE_ENDING, name);
    bool has_failed = false;
    if (!aside_move(parent, name))
        return false;
    write_new(parent, ".git", SLICE(SIGNPOST), 0666); /* on a full disk, git fails as well without it */
    return folder_walk(parent, moved, disable_head, &has_failed) && !has_failed;
}

static int enter(int parent, const char *name) {
    AUTO_CLOSE int folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder >= 0)
        return descriptor_take(&folder);
    return make_room(parent, name) && mkdirat(parent, name, 0777) == 0 ? folder_open(parent, name) : -1;
}

/* Opens the folder below NAME.disabled in which the file belongs, and makes it if need be. `*last` becomes
 * the file's name there. */
static int open_place(struct arena *arena, int parent, const char *name, const char *below,
                      const char **last) {
    int folder = fcntl(parent, F_DUPFD_CLOEXEC, 0);
    *last = arena_format(arena, "%s" ASIDE_ENDING, name);
    bool is_top = true;
    for (struct slice rest = slice_of(below), part;
         folder >= 0 && (part = slice_take_word(&rest, "/")).length; is_top = false) {
        AUTO_CLOSE int outer = folder;
        folder = enter(outer, *last);
        if (is_top && folder >= 0 && !name_may_mean(below + 1, ".gitignore"))
            write_new(folder, ".gitignore", SLICE(IGNORE_ALL), 0666);
        *last = arena_copy(arena, part.data, part.length);
    }
    return folder;
}

bool aside_move_part(int parent, const char *name, const char *below) {
    AUTO_ARENA struct arena arena = {0};
    const char *last = NULL;
    const char *path = arena_format(&arena, "/%s%s", name, below);
    AUTO_CLOSE int target = open_place(&arena, parent, name, below, &last);
    AUTO_CLOSE int source = folder_open_below(
        parent, arena_copy(&arena, path, (size_t)(strrchr(path, '/') - path)), O_PATH | O_DIRECTORY, 0);
    return target >= 0 && source >= 0 && make_room(target, last) &&
           renameat(writable(source), strrchr(path, '/') + 1, target, last) == 0;
}

bool aside_write_part(int parent, const char *name, const char *below, struct slice content, mode_t mode) {
    AUTO_ARENA struct arena arena = {0};
    const char *last = NULL;
    AUTO_CLOSE int folder = open_place(&arena, parent, name, below, &last);
    return folder >= 0 && (folder_file_equals(folder, last, content) ||
                           (make_room(folder, last) && write_new(folder, last, content, mode)));
}

static void enable_head(struct folder *folder, void *context) {
    if (entries_find(&folder->entries, "HEAD" ASIDE_ENDING))
        renameat2(folder->descriptor, "HEAD" ASIDE_ENDING, folder->descriptor, "HEAD", RENAME_NOREPLACE);
}

static bool can_enter(int parent, const char *name) {
    AUTO_CLOSE int folder = folder_open(parent, name);
    return folder >= 0;
}

/* `path` is where `from` goes. It is logged, since the user may not know all that earlier runs set aside. */
static bool move_back(int source, const char *from, int target, const char *path) {
    const char *to = strrchr(path, '/') + 1;
    bool replaces = folder_has(target, to);
    if ((replaces && !rename_with_ending(target, to, ".replaced")) || renameat(source, from, target, to) < 0)
        return false;
    log_line("restored %s%s", path, replaces ? "; the one before is beside it, as .replaced" : "");
    return true;
}

struct merge {
    int target;
    const char *path; /* of the target */
    int problem;      /* the first errno, after which nothing more is moved; or 0 */
};

static void remove_merged(struct folder *folder, void *context) {
    struct merge *merge = context;
    vector_each (entry, &folder->entries)
        if (!merge->problem && !entry->is_skipped &&
            unlinkat(folder->descriptor, entry->name, AT_REMOVEDIR) < 0)
            merge->problem = errno;
}

/* Goes into each folder that both sides have, and moves everything else back whole. */
static void merge_folder(struct folder *folder, void *context) {
    struct merge *merge = context;
    AUTO_CLOSE int target = folder_open_below(merge->target, folder->path, O_PATH | O_DIRECTORY, 0);
    if (target < 0 && !merge->problem)
        merge->problem = errno;
    vector_each (entry, &folder->entries) {
        const char *path = arena_format(folder->arena, "%s%s/%s", merge->path, folder->path, entry->name);
        entry->is_skipped =
            merge->problem || !can_enter(folder->descriptor, entry->name) || !can_enter(target, entry->name);
        if (entry->is_skipped && !merge->problem && !move_back(folder->descriptor, entry->name, target, path))
            merge->problem = errno;
    }
    folder->leave = remove_merged;
}

static bool put_back(int parent, const char *aside, const char *path) {
    AUTO_CLOSE int target = folder_open(parent, strrchr(path, '/') + 1);
    if (target < 0 || !can_enter(parent, aside))
        return move_back(parent, aside, parent, path);
    struct merge merge = {.target = target, .path = path};
    folder_walk(parent, aside, merge_folder, &merge); /* what it misses makes a removal fail */
    errno = merge.problem;
    return !merge.problem && unlinkat(parent, aside, AT_REMOVEDIR) == 0;
}

bool aside_restore(const char *path, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    struct slice whole = slice_of(path_tidy(&arena, path_absolute(&arena, NULL, path), true));
    whole.length -= slice_ends_with(whole, SLICE(ASIDE_ENDING)) ? strlen(ASIDE_ENDING) : 0;
    path = arena_copy(&arena, whole.data, whole.length);
    const char *name = strrchr(path, '/') + 1;
    const char *aside = arena_format(&arena, "%s" ASIDE_ENDING, name);
    AUTO_CLOSE int parent = open(path_parent(&arena, path), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0 || !folder_has(parent, aside))
        return fail(error, "nothing was set aside at %s: there is no %s beside it", path, aside);
    bool is_repository = name_may_mean(name, ".git") || name_may_mean(name, "HEAD");
    if (is_repository && aside_is_signpost(parent))
        unlinkat(parent, ".git", 0);
    if (is_repository && folder_has(parent, name))
        return fail(error, "cannot restore %s: another has been made there", path);
    AUTO_CLOSE int folder = folder_open(parent, aside);
    if (folder_file_equals(folder, ".gitignore", SLICE(IGNORE_ALL)))
        unlinkat(folder, ".gitignore", 0);
    if (is_repository)
        folder_walk(parent, aside, enable_head, NULL);
    return put_back(parent, aside, path) || fail(error, "cannot restore %s: %m", path);
}
