#include "netpolicy/copy/stage.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/copy/escape.h"
#include "netpolicy/host/taint.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    FILES_FLUSHED_SINGLY = 200
};

struct names {
    char old[32];
    char new[32];
};

static struct names names_of(size_t index) {
    struct names names;
    snprintf(names.old, sizeof names.old, "%zu.old", index);
    snprintf(names.new, sizeof names.new, "%zu.new", index);
    return names;
}

static char *stage_name(const struct copy *copy) {
    return memory_format(".netpolicy-accept-%s", copy->id);
}

static int open_stage(const struct copy *copy, const char *path, bool makes) {
    AUTO_FREE char *name = stage_name(copy);
    int top = copy->sources[path[0] - '0'];
    int stage = folder_open(top, name);
    if (stage >= 0 || !makes || mkdirat(top, name, 0700) < 0 || (stage = folder_open(top, name)) < 0)
        return stage;
    /* The ignore file keeps `git add` outside from taking the stage folder. If this write fails, the next one
     * will too, and is reported. */
    AUTO_CLOSE int rules = openat(stage, ".gitignore", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    descriptor_write(rules, SLICE("*\n"));
    return stage;
}

bool stage_move(int from, const char *old_name, int to, const char *new_name) {
    if (renameat2(from, old_name, to, new_name, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL) /* NFS gives EINVAL, since it lacks RENAME_NOREPLACE */
        return false;
    bool is_taken = folder_has(to, new_name);
    errno = EEXIST;
    return !is_taken && renameat(from, old_name, to, new_name) == 0;
}

static bool make_new(int stage, const char *name, const struct step *step, const struct content *content) {
    if (S_ISDIR(content->mode))
        return mkdirat(stage, name, content->mode & 0777) == 0;
    if (!content_create(content, stage, name))
        return false;
    if (name_is_searched_for_keys(tree_name(step->path)))
        taint_add(stage, name);
    /* A file that is replaced keeps its mode, whatever the umask. */
    return !S_ISREG(content->mode) || !S_ISREG(step->old.mode) ||
           fchmodat(stage, name, content->mode & 0777, 0) == 0;
}

bool stage_put(struct copy *copy, struct step *step, size_t index, const struct content *content,
               struct error *error) {
    AUTO_CLOSE int stage = open_stage(copy, step->path, true);
    struct names names = names_of(index);
    struct stat status = {0};
    if (stage < 0 || (content && (!make_new(stage, names.new, step, content) ||
                                  fstatat(stage, names.new, &status, AT_SYMLINK_NOFOLLOW) < 0)))
        return fail(error, "cannot write %s: %m", copy_host_path(copy, step->path));
    step->staged = stamp_from_status(&status);
    step->staged.changed = 0; /* renaming changes it */
    return true;
}

bool stage_flush(const struct journal *journal, bool has_moved, struct error *error) {
    struct copy *copy = journal->copy;
    bool is_flushed[TREE_TOP_LIMIT] = {0};
    vector_each (step, &journal->steps) {
        if (is_flushed[step->path[0] - '0'])
            continue;
        AUTO_CLOSE int stage = open_stage(copy, step->path, false);
        AUTO_CLOSE int file = -1;
        if (has_moved)
            file = tree_open_parent(copy->sources, step->path);
        else if (S_ISREG(step->staged.mode))
            file = openat(stage, names_of((size_t)(step - journal->steps.items)).new, O_RDONLY | O_CLOEXEC);
        bool is_many = is_flushed[step->path[0] - '0'] = journal->steps.count > FILES_FLUSHED_SINGLY;
        if (is_many ? syncfs(stage) < 0 : file >= 0 && fsync(file) < 0 && errno != EINVAL)
            return fail(error, "cannot write %s: %m", copy_host_path(copy, step->path));
    }
    return true;
}

static bool is_as_planned(int folder, const char *name, struct stamp planned, bool has_moved) {
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (S_ISDIR(planned.mode)) {
        AUTO_ARENA struct arena arena = {0};
        AUTO_CLOSE int inside = folder_open(folder, name);
        entry_vector entries = {0};
        return inside >= 0 && folder_read(&arena, inside, &entries) && !entries.count;
    }
    struct stamp now = stamp_from_status(&status);
    planned.changed = has_moved ? 0 : planned.changed;
    return stamp_matches(&planned, &now);
}

bool stage_apply(struct copy *copy, const struct step *step, size_t index, struct error *error) {
    AUTO_CLOSE int stage = open_stage(copy, step->path, false);
    AUTO_CLOSE int parent = tree_open_parent(copy->sources, step->path);
    const char *name = tree_name(step->path);
    struct names names = names_of(index);
    if (stage < 0 || parent < 0)
        return fail(error, "cannot write %s: %m", copy_host_path(copy, step->path));
    /* The old file is checked again after it has moved to the stage, where no editor can save over it
     * unnoticed. */
    bool is_unchanged = !step->old.mode || is_as_planned(parent, name, step->old, false);
    if (step->old.mode && is_unchanged) {
        if (!stage_move(parent, name, stage, names.old))
            return fail(error, "cannot replace %s: %m", copy_host_path(copy, step->path));
        is_unchanged = is_as_planned(stage, names.old, step->old, true);
    }
    if (!is_unchanged)
        return fail(error, "%s changed just now; try again", copy_host_path(copy, step->path));
    return !step->staged.mode || stage_move(stage, names.new, parent, name) ||
           fail(error, "cannot write %s: %m", copy_host_path(copy, step->path));
}

bool stage_undo(struct copy *copy, const struct step *step, size_t index, struct error *error) {
    AUTO_CLOSE int stage = open_stage(copy, step->path, false);
    AUTO_CLOSE int parent = tree_open_parent(copy->sources, step->path);
    const char *name = tree_name(step->path);
    struct names names = names_of(index);
    if (stage < 0)
        return true; /* the stage is removed last, so without one there is nothing to undo */
    if (step->staged.mode && !folder_has(stage, names.new) &&
        is_as_planned(parent, name, step->staged, true) &&
        unlinkat(parent, name, S_ISDIR(step->staged.mode) ? AT_REMOVEDIR : 0) < 0)
        return fail(error, "cannot remove %s: %m", copy_host_path(copy, step->path));
    if (!folder_has(stage, names.old) || stage_move(stage, names.old, parent, name))
        return true;
    /* The user has put a file there since we were killed. Both versions are the user's, so both are kept. */
    const char *aside = arena_format(&copy->arena, "%c/%.200s.before-accept-%zu", step->path[0], name, index);
    if ((parent >= 0 && errno != EEXIST) ||
        !stage_move(stage, names.old, copy->sources[aside[0] - '0'], aside + 2))
        return fail(error, "cannot put %s back: %m", copy_host_path(copy, step->path));
    escape_print_line(stderr, "netpolicy: %s has changed since, so its earlier content is in %s",
                      copy_host_path(copy, step->path), copy_host_path(copy, aside));
    return true;
}

void stage_remove(struct copy *copy) {
    AUTO_FREE char *name = stage_name(copy);
    for (size_t i = 0; i < copy->folders.count; i++)
        if (copy->sources[i] >= 0)
            folder_remove(copy->sources[i], name);
}
