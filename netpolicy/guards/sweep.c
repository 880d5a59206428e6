#include "netpolicy/guards/sweep.h"

#include "base/file.h"
#include "base/walk.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/guards/aside.h"
#include "netpolicy/guards/env_marks.h"
#include "netpolicy/guards/hazards.h"
#include "netpolicy/guards/history.h"
#include "netpolicy/host/names.h"
#include "netpolicy/host/stamps.h"
#include "netpolicy/host/taint.h"
#include "netpolicy/host/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define IS_NEW "it appeared or changed while the sandbox ran, and could run code outside"

enum {
    JUDGED_FILE_LIMIT = 2000, /* each costs a run of git; the rest count as unknown */
};

struct walk {
    const struct sweep *sweep;
    struct table stamps;
    size_t judged_count;
    bool only_looks;
    bool has_found;
    bool has_read_error;
};

static bool was_there(const struct walk *walk, const char *stamp) {
    return table_get(&walk->stamps, NULL, slice_of(stamp));
}

bool sweep_report(struct notices *notices, bool is_done, const char *path, const char *why) {
    int cause = errno;
    AUTO_BUFFER struct buffer word = {0};
    buffer_append_shell_word(&word, slice_of(path));
    if (is_done)
        notices_add(notices, NOTICE_SET_ASIDE, path,
                    "set aside in %s" ASIDE_ENDING ", since %s; if you trust it: netpolicy restore %s",
                    strrchr(path, '/') + 1, why, buffer_string(&word));
    else
        notices_add(notices, NOTICE_FAILED, path, "%s, but it could not be set aside: %s", why,
                    strerror(cause));
    return is_done;
}

/* A path that is already gone is no failure, since another sandbox's sweep may have been quicker. */
static void report(struct walk *walk, bool is_done, const char *path) {
    if (is_done || errno != ENOENT)
        sweep_report(walk->sweep->notices, is_done, path, IS_NEW);
}

struct settings {
    struct walk *walk;
    struct arena *arena;
    const char *checkout; /* the checkout's top if the checkout is new; else NULL */
    const char *path;
    string_vector unknown; /* the paths below `path` whose content no commit has */
    size_t known_count;
};

/* The kernel grants this lease only if nobody has the file open for writing. */
static bool is_being_written(int folder, const char *name) {
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fcntl(file, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
}

static void judge_file(struct settings *settings, int folder, const struct entry *entry, const char *below) {
    AUTO_BUFFER struct buffer content = {0};
    ssize_t length = entry->type == DT_LNK
                         ? readlinkat(folder, entry->name, buffer_reserve(&content, PATH_MAX), PATH_MAX)
                         : 0;
    buffer_commit(&content, length > 0 ? (size_t)length : 0);
    if (settings->walk->judged_count++ < JUDGED_FILE_LIMIT && !is_being_written(folder, entry->name) &&
        (length > 0 || folder_read_file(folder, entry->name, JUDGED_SIZE_LIMIT, &content)) &&
        history_has(settings->walk->sweep->facts, settings->checkout,
                    arena_format(settings->arena, "%s%s", settings->path, below), buffer_slice(&content)))
        settings->known_count++;
    else
        vector_push(settings->arena, &settings->unknown, below);
}

static void judge_files(struct folder *folder, void *context) {
    struct settings *settings = context;
    AUTO_FREE char *path = memory_format("%s%s", settings->path, folder->path);
    if (slice_ends_with(slice_of(path), SLICE(AGENT_WORKTREES))) { /* checkouts, which are swept as such */
        folder->entries.count = 0;
        settings->known_count++;
    }
    vector_each (entry, &folder->entries)
        if (entry->type != DT_DIR)
            judge_file(settings, folder->descriptor, entry,
                       arena_format(settings->arena, "%s/%s", folder->path, entry->name));
}

/* Sets aside the settings at `path`, except for the files whose content is in a commit of the user's. */
static void sweep_settings(struct walk *walk, int parent, const char *path, const char *checkout) {
    AUTO_ARENA struct arena arena = {0};
    const char *name = strrchr(path, '/') + 1;
    struct settings settings = {.walk = walk, .arena = &arena, .checkout = checkout, .path = path};
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    bool is_whole = true;
    if (S_ISDIR(status.st_mode))
        is_whole = folder_walk(parent, name, judge_files, &settings);
    else
        judge_file(&settings, parent, &(struct entry){name, IFTODT(status.st_mode)}, "");
    if (is_whole && !settings.unknown.count)
        return;
    walk->has_found = true;
    if (walk->only_looks)
        return;
    bool is_parted = is_whole && settings.known_count;
    vector_each (below, &settings.unknown)
        is_parted = is_parted && aside_move_part(parent, name, *below);
    report(walk, is_parted || aside_move(parent, name), path);
}

/* Sweeps the settings at a relative path. A link on the way could lead anywhere, so the link is judged in
 * place of the file. */
static void sweep_path(struct walk *walk, int top, const char *top_path, const char *relative,
                       const char *checkout) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int parent = fcntl(top, F_DUPFD_CLOEXEC, 0);
    const char *tidy = path_tidy(&arena, path_absolute(&arena, "/", relative), false);
    const char *path = top_path;
    for (struct slice rest = slice_of(tidy), part; (part = slice_take_word(&rest, "/")).length;) {
        path = arena_format(&arena, "%s/%.*s", path, SLICE_ARGS(part));
        int inner = rest.length ? folder_open(parent, strrchr(path, '/') + 1) : -1;
        if (inner < 0) {
            sweep_settings(walk, parent, path, checkout);
            return;
        }
        descriptor_close(&parent);
        parent = inner;
    }
}

static bool is_excused(const struct walk *walk, const char *path, const char *identity) {
    const fact_vector *facts = walk->sweep->facts;
    return !facts_find(facts, FACT_UNCOVERED, path) &&
           (was_there(walk, identity) || facts_find(facts, FACT_READ_ONLY, path));
}

/* Each name is looked up, and not searched for in the listing, so that the file system decides which
 * spellings match. */
static void sweep_project_settings(struct walk *walk, const struct folder *folder, const char *path,
                                   const char *checkout) {
    AUTO_ARENA struct arena arena = {0};
    for (const char *const *name = project_settings; *name; name++) {
        const char *identity = stamp_take(&arena, folder->descriptor, *name, STAMP_IDENTITY);
        const char *inner = path_absolute(&arena, path, *name);
        if (identity[0] && !is_excused(walk, inner, identity))
            sweep_settings(walk, folder->descriptor, inner, checkout);
    }
}

static bool points_into_a_mount(const struct walk *walk, const char *checkout) {
    AUTO_ARENA struct arena arena = {0};
    const char *pointer = git_read_pointer(&arena, checkout, ".git");
    const char *target = pointer ? trace_path(&arena, pointer).end : "/";
    vector_each (fact, walk->sweep->facts)
        if (fact->kind == FACT_MOUNT && path_below(fact->path, target))
            return true;
    return false;
}

static bool has_new_hazard(const struct walk *walk, int git_folder, const char *path) {
    AUTO_ARENA struct arena arena = {0};
    string_vector hazards = hazards_find(&arena, git_folder, path, walk->sweep->mount->path);
    vector_each (stamp, &hazards)
        if (!was_there(walk, *stamp))
            return true;
    return false;
}

static void find_git_folder(struct folder *folder, void *is_found) {
    *(bool *)is_found |= !folder->path[0] && git_is_folder(&folder->entries);
    vector_each (entry, &folder->entries)
        entry->is_skipped = true;
}

/* A .git file is safe if it leads into a mount, since the git folder there is swept too. */
static bool is_unsafe_checkout(const struct walk *walk, const struct folder *folder, const char *path,
                               unsigned char type) {
    AUTO_ARENA struct arena arena = {0};
    if (type != DT_DIR)
        return !was_there(walk, hazards_excuse_pointer(&arena, folder->descriptor, path)) &&
               !aside_is_signpost(folder->descriptor) && (type != DT_REG || !points_into_a_mount(walk, path));
    AUTO_CLOSE int git = openat(folder->descriptor, ".git", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool is_git = false;
    folder_walk(folder->descriptor, ".git", find_git_folder, &is_git);
    return is_git && !was_there(walk, hazards_excuse_gated(&arena, git)) &&
           has_new_hazard(walk, git, path_absolute(&arena, path, ".git"));
}

static void sweep_checkout(struct walk *walk, const struct folder *folder, const char *path,
                           struct entry *git) {
    AUTO_ARENA struct arena arena = {0};
    const fact_vector *facts = walk->sweep->facts;
    if (is_unsafe_checkout(walk, folder, path, git->type)) {
        report(walk, aside_move_repository(folder->descriptor, ".git"), path_absolute(&arena, path, ".git"));
        return;
    }
    bool is_old = facts_find(facts, FACT_CHECKOUT, path);
    if (walk->sweep->mount->number || path_is_in_dependencies(folder->path) ||
        aside_is_signpost(folder->descriptor))
        return;
    /* A new worktree obeys the settings of the user's repository. A new clone is somebody else's project. */
    const char *git_folder = git_follow_file(&arena, path, ".git");
    bool is_worktree = git_folder && git_read_pointer(&arena, git_folder, "commondir");
    if (folder->path[0] && (is_old || is_worktree))
        sweep_project_settings(walk, folder, path, is_old ? NULL : path);
    vector_each (fact, facts)
        if (fact->kind == FACT_RELATIVE && !is_old && (fact->number || git_folder))
            sweep_path(walk, folder->descriptor, path, fact->path, path);
}

/* Whether the gate guarded this git folder. That includes those of the worktrees and submodules in a gated
 * one. */
static bool was_gated(const struct walk *walk, struct folder *folder) {
    AUTO_ARENA struct arena arena = {0};
    const char *rest = folder->inherited ? path_below(folder->inherited, folder->path) : NULL;
    struct slice place = slice_of(rest);
    bool is_gated = was_there(walk, hazards_excuse_gated(&arena, folder->descriptor)) ||
                    slice_equals(slice_first(place, strlen("/modules/")), SLICE("/modules/")) ||
                    (slice_equals(slice_first(place, strlen("/worktrees/")), SLICE("/worktrees/")) &&
                     !strchr(rest + strlen("/worktrees/"), '/'));
    if (is_gated)
        folder->inherited = (void *)folder->path;
    return is_gated;
}

/* Whether the file was hidden, or has the content of a hidden file. Only the user can have made such a copy.
 */
static bool was_hidden(const struct walk *walk, const char *path) {
    AUTO_BUFFER struct buffer content = {0};
    folder_read_file(AT_FDCWD, path, JUDGED_SIZE_LIMIT, &content);
    vector_each (fact, walk->sweep->facts)
        if (fact->kind == FACT_HIDDEN &&
            (path_below(fact->path, path) ||
             (buffer_length(&content) && folder_file_equals(AT_FDCWD, fact->path, buffer_slice(&content)))))
            return true;
    return false;
}

static void mark_env_files(const struct walk *walk, const struct folder *folder, const char *path) {
    AUTO_ARENA struct arena arena = {0};
    vector_each (entry, &folder->entries) {
        if (entry->type != DT_REG || !name_is_env_file(entry->name) || name_is_editors_copy(entry->name))
            continue;
        const char *file = path_absolute(&arena, path, entry->name);
        if (!was_there(walk, stamp_take(&arena, folder->descriptor, entry->name, STAMP_IDENTITY)) &&
            !was_there(walk, env_file_place(&arena, folder->descriptor, entry->name)) &&
            !was_hidden(walk, file) && !env_file_is_marked(folder->descriptor, entry->name) &&
            env_file_mark(folder->descriptor, entry->name) && !path_is_in_dependencies(folder->path))
            notices_add(walk->sweep->notices, NOTICE_CHANGED, file,
                        "written while the sandbox ran, so later sandboxes see it too, until you edit it");
    }
}

/* Only a file that the sandbox could not write, or that has not changed since the launch, stays untainted. */
static void taint_env_files(const struct walk *walk, const struct folder *folder, const char *path) {
    AUTO_ARENA struct arena arena = {0};
    vector_each (entry, &folder->entries)
        if (name_is_searched_for_keys(entry->name) &&
            !env_file_was_hidden(walk->sweep->facts, path_absolute(&arena, path, entry->name)) &&
            !was_there(walk, stamp_take(&arena, folder->descriptor, entry->name, STAMP_CHANGED)))
            taint_add(folder->descriptor, entry->name);
}

static bool is_another_mount(const struct walk *walk, const char *path) {
    const struct fact *mount = facts_find(walk->sweep->facts, FACT_MOUNT, path);
    return mount && strcmp(path, walk->sweep->mount->path) != 0;
}

static void visit(struct folder *folder, void *context) {
    struct walk *walk = context;
    const struct sweep *sweep = walk->sweep;
    AUTO_FREE char *path = memory_format("%s%s", sweep->mount->path, folder->path);
    if (is_another_mount(walk, path)) {
        folder->entries.count = 0;
        return;
    }
    size_t count = sweep->notices->counts[NOTICE_SET_ASIDE];
    struct entry *git = entries_find_any_case(&folder->entries, ".git");
    struct stat status;
    if (git && fstatat(folder->descriptor, ".git", &status, AT_SYMLINK_NOFOLLOW) == 0)
        sweep_checkout(walk, folder, path, &(struct entry){".git", IFTODT(status.st_mode)});
    if (git_is_folder(&folder->entries) && folder_has(folder->descriptor, "HEAD") &&
        !was_gated(walk, folder) && has_new_hazard(walk, folder->descriptor, path)) {
        AUTO_FREE char *head = memory_format("%s/HEAD", path);
        report(walk, aside_move_repository(folder->descriptor, "HEAD"), head);
    }
    if (!folder->path[0] && !sweep->mount->number)
        sweep_project_settings(walk, folder, path, NULL);
    if (!walk->only_looks)
        taint_env_files(walk, folder, path);
    if (!sweep->mount->number && !sweep->is_late)
        mark_env_files(walk, folder, path);
    if (sweep->notices->counts[NOTICE_SET_ASIDE] != count) { /* what was renamed is swept as well */
        folder->entries = (entry_vector){0};
        walk->has_read_error |= !folder_read(folder->arena, folder->descriptor, &folder->entries);
    }
}

bool sweep_vouches_for(const struct sweep *sweep, const char *path) {
    struct walk walk = {.sweep = sweep, .only_looks = true};
    sweep_path(&walk, sweep->top, sweep->mount->path, path_below(sweep->mount->path, path), NULL);
    return !walk.has_found;
}

/* A committed .env file has no cover, since the sandbox may edit it and switch it with branches. So the user
 * is told if it has changed. */
static void check_committed_env_file(const struct sweep *sweep, const struct fact *file) {
    AUTO_ARENA struct arena arena = {0};
    const char *stamp = stamp_take(&arena, AT_FDCWD, file->path, STAMP_WRITTEN);
    if (stamp[0] && strcmp(stamp, file->text.data) != 0 && !sweep_vouches_for(sweep, file->path))
        notices_add(
            sweep->notices, NOTICE_CHANGED, file->path,
            "changed while the sandbox ran and could read it; it had no cover, since it was as committed");
}

void sweep_mount(const struct sweep *sweep) {
    struct walk walk = {.sweep = sweep};
    const char *source = sweep->mount->path;
    vector_each (fact, sweep->facts)
        if (fact->kind == FACT_STAMP && !was_there(&walk, fact->text.data))
            table_put(&walk.stamps, NULL, fact->text, &walk);
    vector_each (fact, sweep->facts)
        if (fact->kind == FACT_UNCOVERED && (fact->number & COVERS_OBEYED) &&
            fact->mount == sweep->mount->mount)
            sweep_path(&walk, sweep->top, source, path_below(source, fact->path), NULL);
    vector_each (fact, sweep->facts)
        if (fact->kind == FACT_COMMITTED_ENV_FILE && fact->mount == sweep->mount->mount)
            check_committed_env_file(sweep, fact);
    if (!folder_walk(sweep->top, ".", visit, &walk) || walk.has_read_error)
        notices_add(
            sweep->notices, NOTICE_FAILED, source,
            "could not be checked throughout, since a folder in it cannot be read or they nest too deep; "
            "run no git in what the sandbox made there");
    table_free(&walk.stamps);
}
