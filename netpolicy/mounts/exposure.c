#include "netpolicy/mounts/exposure.h"

#include "base/file.h"
#include "base/walk.h"
#include "conf/model/locations.h"
#include "netpolicy/host/aliases.h"
#include "netpolicy/host/names.h"
#include "netpolicy/host/trace.h"

#include <errno.h>
#include <fcntl.h>

static const struct timespec not_started;

struct check {
    mount_vector mounts; /* the mounts that must not show the path */
    struct arena arena;
    const struct mount *culprit;
    bool accepts_covers;
    bool is_unsearchable; /* the culprit could not be searched to its end for hard links */
};

/* The cover that keeps all of a file from the sandbox for as long as it runs, or NULL. No link on the way to
 * the file may lie in the mount, and no folder on it may be left again. */
static struct cover *find_cover(const struct mount *mount, const struct trace *trace) {
    const char *below = path_below(mount->source, trace->end);
    vector_each (link, &trace->links)
        below = path_below(mount->source, *link) ? NULL : below;
    vector_each (folder, &trace->left)
        below = path_below(mount->source, *folder) && !path_below(*folder, trace->end) ? NULL : below;
    vector_each (cover, &mount->covers)
        if (below && cover->kind == COVER_STAND_IN && strcmp(cover->path, below) == 0)
            return cover->is_tracked || cover->may_remove ? NULL : cover;
    return NULL;
}

static bool is_covered(const struct check *check, const struct mount *mount, const struct trace *trace) {
    const struct cover *cover = check->accepts_covers ? find_cover(mount, trace) : NULL;
    /* A sandbox could rename a folder that is not pinned, and make its own file in a new one. */
    return cover && (!cover->may_move || mount->kind != MOUNT_WRITABLE || !strchr(cover->path + 1, '/'));
}

static void check_place(struct check *check, const char *path, const struct trace *trace) {
    struct stat status;
    if (stat(path, &status) < 0)
        return;
    vector_each (mount, &check->mounts)
        if (!check->culprit && file_is_same(&mount->status, &status) && !is_covered(check, mount, trace))
            check->culprit = mount;
}

/* A link on the way counts too: a sandbox that could repoint it would choose what the proxy reads. Returns
 * where the path leads. */
static const char *check_path(struct check *check, const char *path) {
    struct trace trace = trace_path(&check->arena, path);
    vector_each (folder, &trace.searched)
        check_place(check, *folder, &trace);
    check_place(check, trace.end, &trace);
    vector_each (mount, &check->mounts)
        if (!check->culprit && path_below(trace.end, mount->source))
            check->culprit = mount;
    return trace.end;
}

struct link_search {
    const struct stat *file;
    bool is_found;
};

static void look_for_link(struct folder *folder, void *context) {
    struct link_search *search = context;
    struct stat status;
    vector_each (entry, &folder->entries) {
        if (!search->is_found && entry->type != DT_DIR)
            search->is_found = fstatat(folder->descriptor, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                               file_is_same(&status, search->file);
        entry->is_skipped = search->is_found;
    }
}

/* Only a search of the mounts finds a file's other hard links. It is rarely needed, since few files have any.
 */
static void check_hard_links(struct check *check, const char *path) {
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink == 1)
        return;
    vector_each (mount, &check->mounts) {
        if (check->culprit || mount->kind == MOUNT_SYSTEM)
            continue;
        struct link_search search = {.file = &status};
        check->is_unsearchable =
            !folder_walk(AT_FDCWD, mount->source, look_for_link, &search) && !search.is_found;
        if (search.is_found || check->is_unsearchable)
            check->culprit = mount;
    }
}

/* A copy holds nothing that was made after the sandbox started. */
static bool is_too_new_for_copies(const struct timespec *start, const char *path) {
    struct statx status;
    if (!start->tv_sec)
        return false;
    if (statx(AT_FDCWD, path, 0, STATX_BTIME, &status) < 0)
        return errno == ENOENT;
    return (status.stx_mask & STATX_BTIME) &&
           (status.stx_btime.tv_sec == start->tv_sec ? status.stx_btime.tv_nsec > start->tv_nsec
                                                     : status.stx_btime.tv_sec > start->tv_sec);
}

static bool could_expose(const struct timespec *start, const struct mount *mount,
                         const struct guarded_path *guarded) {
    if (mount->kind == MOUNT_WRITABLE)
        return !(mount->is_agents_home && guarded->holds_agents_homes);
    return !guarded->may_be_read && (mount->kind == MOUNT_READ_ONLY || mount->kind == MOUNT_SYSTEM) &&
           !(mount->is_copied && is_too_new_for_copies(start, guarded->path));
}

/* Files like .env have their place in a project, and the survey hides them. */
static bool may_be_covered(const struct guarded_path *guarded) {
    return !guarded->may_be_read && !guarded->is_never_covered && name_is_env_file(basename(guarded->path));
}

/* The caller frees the arena of the result. */
static struct check find_culprit(const mount_vector *mounts, const struct timespec *start,
                                 const mount_table *table, const struct guarded_path *guarded) {
    struct check check = {.accepts_covers = may_be_covered(guarded)};
    vector_each (mount, mounts)
        if (could_expose(start, mount, guarded))
            vector_push(&check.arena, &check.mounts, *mount);
    if (!check.mounts.count)
        return check;
    string_vector aliases = mount_table_aliases(table, &check.arena, check_path(&check, guarded->path));
    vector_each (alias, &aliases)
        check_path(&check, *alias);
    check_hard_links(&check, guarded->path);
    return check;
}

static bool check_one(const struct mounts *mounts, const struct timespec *start, const mount_table *table,
                      const struct guarded_path *guarded, struct error *error) {
    struct check check = find_culprit(&mounts->planned, start, table, guarded);
    if (check.culprit && check.culprit->kind == MOUNT_SYSTEM)
        error_set(error, "%s (%s) is in %s, which every sandbox can read; move it elsewhere", guarded->what,
                  guarded->path, check.culprit->source);
    else if (check.culprit && check.is_unsearchable)
        error_set(error, "%s (%s) has other hard links, and %s is too deep or damaged to search for them",
                  guarded->what, guarded->path, check.culprit->source);
    else if (check.culprit)
        error_set(
            error, "mounting %s would let the sandbox %s %s (%s); move that, or mount a narrower folder",
            check.culprit->source, guarded->may_be_read ? "change" : "reach", guarded->what, guarded->path);
    arena_free(&check.arena);
    return !check.culprit;
}

/* Refuses a mount whose path leads out of a writable mount through a link. An earlier run with the same flags
 * could have put the link there, to choose what this run mounts. */
static bool check_for_planted_link(struct arena *arena, const struct mounts *mounts,
                                   const struct mount *mount, struct error *error) {
    struct trace trace = trace_path(arena, mount->given_path);
    bool is_safe = true;
    vector_each (link, &trace.links)
        vector_each (other, &mounts->user)
            if (other->kind == MOUNT_WRITABLE && path_below(other->source, *link) &&
                !path_below(other->source, mount->source))
                is_safe = fail(error,
                               "cannot mount %s: the link %s, which a sandbox can change, leads out to %s; "
                               "if you mean that, name it directly",
                               mount->given_path, *link, mount->source);
    return is_safe;
}

/* The programs and the launcher's state must not be writable. The next launch would run or obey whatever a
 * sandbox put in their place, with the secrets in reach. */
static bool check_programs(struct arena *arena, const struct mounts *mounts, const struct programs *programs,
                           const mount_table *table, struct error *error) {
    struct guarded_path launcher = {
        .path = programs->launcher, .what = "netpolicy itself", .may_be_read = true};
    struct guarded_path proxy = {.path = programs->proxy, .what = "credproxy itself", .may_be_read = true};
    struct guarded_path state = {.path = location_launcher_state(arena),
                                 .what = "netpolicy's copies and records",
                                 .holds_agents_homes = true,
                                 .may_be_read = true};
    struct guarded_path agents = {
        .path = location_agents(arena), .what = "your own agents", .may_be_read = true};
    return check_one(mounts, &not_started, table, &launcher, error) &&
           (!agents.path || check_one(mounts, &not_started, table, &agents, error)) &&
           check_one(mounts, &not_started, table, &proxy, error) &&
           (!state.path || check_one(mounts, &not_started, table, &state, error));
}

bool exposure_check(struct arena *arena, const struct mounts *mounts, const guarded_path_vector *paths,
                    const struct programs *programs, struct error *error) {
    mount_table table = {0};
    if (!mount_table_read(arena, &table, error))
        return false;
    vector_each (guarded, paths)
        if (!may_be_covered(guarded) && !check_one(mounts, &not_started, &table, guarded, error))
            return false;
    vector_each (mount, &mounts->user)
        if (!check_for_planted_link(arena, mounts, mount, error))
            return false;
    return check_programs(arena, mounts, programs, &table, error);
}

static bool drop_one(mount_vector *tools, const mount_table *table, const struct guarded_path *guarded,
                     struct notices *notices) {
    struct check check = find_culprit(tools, &not_started, table, guarded);
    size_t kept = 0;
    vector_each (mount, tools)
        if (!check.culprit || mount->target != check.culprit->target)
            tools->items[kept++] = *mount;
    tools->count = kept;
    if (check.culprit)
        notices_add(notices, NOTICE_HIDDEN, check.culprit->source,
                    "not mounted with your other tools, since the sandbox could reach %s (%s)", guarded->what,
                    guarded->path);
    arena_free(&check.arena);
    return check.culprit != NULL;
}

void exposure_drop_tools(struct arena *arena, struct mounts *mounts, const guarded_path_vector *paths,
                         struct notices *notices) {
    mount_table table = {0};
    struct error unheeded;
    if (!mounts->tools.count || !mount_table_read(arena, &table, &unheeded))
        mounts->tools.count = 0;
    vector_each (guarded, paths)
        while (drop_one(&mounts->tools, &table, guarded, notices))
            continue;
}

bool exposure_check_covered(struct arena *arena, struct mounts *mounts, const guarded_path_vector *paths,
                            struct error *error) {
    vector_each (planned, &mounts->planned)
        vector_each (mount, &mounts->user)
            if (planned->source == mount->source && planned->target == mount->target)
                planned->covers = mount->covers;
    vector_each (guarded, paths) {
        if (!may_be_covered(guarded))
            continue;
        struct trace trace = trace_path(arena, guarded->path);
        vector_each (mount, &mounts->user) {
            struct cover *cover = find_cover(mount, &trace);
            if (cover)
                cover->may_move = false;
        }
        if (!exposure_check_path(mounts, &not_started, guarded, error))
            return false;
    }
    return true;
}

bool exposure_check_path(const struct mounts *mounts, const struct timespec *start,
                         const struct guarded_path *guarded, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    mount_table table = {0};
    return mount_table_read(&arena, &table, error) && check_one(mounts, start, &table, guarded, error);
}
