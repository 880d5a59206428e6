#include "netpolicy/gate/changes.h"

#include "base/file.h"
#include "netpolicy/gate/files.h"
#include "netpolicy/gate/held.h"
#include "netpolicy/gate/judge.h"
#include "netpolicy/gate/locks.h"
#include "netpolicy/gate/tips.h"
#include "netpolicy/git/config.h"
#include "netpolicy/git/index.h"
#include "netpolicy/host/names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define NEEDED "the repository needs it"
#define FOREIGN_LOCK "git outside holds this lock"

static int outcome(int result) {
    return result < 0 ? errno : 0;
}

int gate_make_folder(const struct gate_place *place, mode_t mode) {
    int problem = gate_check_writing(place);
    if (problem)
        return problem;
    if (place->is_lock || (role_is_drafted(place->role) && !role_is_held(place->role)))
        return place_refuse(place, "git expects a file there");
    struct draft *removal = role_is_held(place->role) ? draft_find(place) : NULL;
    if (removal && removal->file < 0 && S_ISDIR(removal->real.st_mode)) {
        draft_withdraw(removal);
        return 0;
    }
    AUTO_CLOSE int parent = place_open_parent(place);
    if (parent < 0 || mkdirat(parent, place->name, gate_safe_mode(mode, true)) < 0)
        return errno;
    if (place->is_worktree)
        place_claim_worktree(place);
    return 0;
}

int gate_make_link(const struct gate_place *place, const char *target) {
    if (!held_may_link(place, target))
        return place_refuse(place, "programs on the host would follow a link there");
    AUTO_CLOSE int parent = place_open_parent(place);
    return parent < 0 ? errno : outcome(symlinkat(target, parent, place->name));
}

int gate_remove_folder(const struct gate_place *place) {
    AUTO_ARENA struct arena arena = {0};
    entry_vector entries = {0};
    int problem = gate_list(place, &arena, &entries);
    if (problem || entries.count)
        return problem ? problem : ENOTEMPTY;
    problem = place->is_kept ? place_refuse(place, NEEDED) : gate_check_writing(place);
    problem = problem ? problem : place_remove(place, AT_REMOVEDIR);
    if (!problem)
        table_remove(&place->gate->own_paths, NULL, slice_of(place->path));
    return problem == ENOTEMPTY && role_is_held(place->role) ? held_hide(place) : problem;
}

/* Git changes a ref's log while it holds the lock of the ref itself. */
static bool holds_lock_of_ref(const struct gate_place *place) {
    struct slice name = slice_of(place->path + place->git_length);
    slice_take_prefix_any_case(&name, SLICE("/logs")); /* the file system may ignore case */
    AUTO_FREE char *below = memory_format(
        "%.*s%s.lock", (int)(place->path + place->git_length - place->below), place->below, name.data);
    struct gate_place lock;
    return place_find(&lock, place->gate, place->folder, below) == 0 && lock_file(&lock) >= 0;
}

static bool is_listed_table(const struct gate_place *place) {
    AUTO_BUFFER struct buffer list = {0};
    place_read(place, place->git_length, "/reftable/tables.list", GIT_CONFIG_SIZE_LIMIT, &list);
    return strcasestr(buffer_string(&list), place->name) != NULL;
}

/* Refuses a removal that git itself would never make, as `rm -r` would. */
static int check_removal(const struct gate_place *place) {
    int problem = gate_check_writing(place);
    if (problem)
        return problem;
    if (place->is_lock)
        return lock_file(place) >= 0 ? 0 : place_refuse(place, FOREIGN_LOCK);
    bool is_needed = place->is_kept || place->role == ROLE_OBJECT ||
                     (place->role == ROLE_TABLE && !place->is_in_own_worktree && is_listed_table(place));
    return is_needed ? place_refuse(place, NEEDED) : 0;
}

static int remove_checked(const struct gate_place *place) {
    struct draft *draft = role_is_drafted(place->role) ? draft_find(place) : NULL;
    bool was_drafted = draft != NULL;
    draft_withdraw(draft);
    if (role_is_held(place->role))
        return held_remove(place);
    tips_before_change(place);
    int problem = place_remove(place, 0);
    lock_forget(place);
    table_remove(&place->gate->own_paths, NULL, slice_of(place->path));
    return problem == ENOENT && was_drafted ? 0 : problem;
}

int gate_remove(const struct gate_place *place) {
    struct stat status;
    int problem = gate_status(place, &status);
    if (problem || S_ISDIR(status.st_mode))
        return problem ? problem : EISDIR;
    /* An object is never removed, since even one that the sandbox has packed may by now be the only copy.
     * Success is reported, since git does not mind if the file stays. */
    if (place->role == ROLE_OBJECT) {
        AUTO_FREE char *git = memory_format("%.*s", (int)place->git_length, place->path);
        notices_add(
            &place->gate->notices, NOTICE_REFUSED, git,
            "no object was deleted, since a sandbox can only add them; `git gc` outside frees the space");
        return 0;
    }
    if (place->role == ROLE_REF && !place->is_lock && !place->is_in_own_worktree && !holds_lock_of_ref(place))
        return place_refuse(place, NEEDED);
    if (place->role == ROLE_OTHER && !place->is_in_own_worktree && !place_is_own(place))
        return place_refuse(place, "it is another tool's, and the sandbox did not make it");
    problem = check_removal(place);
    return problem ? problem : remove_checked(place);
}

static bool is_lock_of(const struct gate_place *lock, const struct gate_place *place) {
    return lock->is_lock && !place->is_lock && lock->role == place->role &&
           slice_equals((struct slice){lock->path, (size_t)(strrchr(lock->path, '.') - lock->path)},
                        slice_of(place->path));
}

/* NULL with errno set. */
static struct draft *copy_to_draft(const struct gate_place *from, const struct gate_place *to,
                                   const struct stat *status) {
    AUTO_BUFFER struct buffer content = {0};
    AUTO_CLOSE int parent = place_open_parent(to);
    mode_t mode = 0;
    if (parent < 0 || (errno = gate_read_whole(from, GIT_INDEX_SIZE_LIMIT, &content, &mode)))
        return NULL;
    struct draft *draft = draft_new(to, buffer_slice(&content), mode);
    if (draft)
        futimens(draft->file, (struct timespec[]){status->st_atim, status->st_mtim});
    return draft;
}

/* The source is sealed, so that a descriptor that is still open cannot change the content after it is judged.
 */
static int rename_to_draft(const struct gate_place *from, const struct gate_place *to,
                           const struct stat *status) {
    bool commits = is_lock_of(from, to);
    struct draft *written = commits ? draft_find(from) : NULL;
    AUTO_DRAFT struct draft *draft = written ? draft_share(written) : copy_to_draft(from, to, status);
    int problem = !draft ? errno : to->is_lock ? 0 : judge_draft(to, draft, commits ? from : NULL);
    if (problem || !draft)
        return problem;
    gate_seal(to->gate, status);
    if (commits)
        lock_forget(from);
    if (draft->differs || to->is_lock)
        draft_show(draft, to);
    else
        draft_withdraw(draft_find(to));
    return commits ? 0 : remove_checked(from);
}

static int rename_real(const struct gate_place *from, const struct gate_place *to, const struct stat *status,
                       bool may_replace) {
    AUTO_CLOSE int source = place_open_parent(from);
    AUTO_CLOSE int target = place_open_parent(to);
    struct stat existing;
    if (source < 0 || target < 0)
        return errno;
    bool is_object = to->role == ROLE_OBJECT;
    /* An object is named by its content, so the one that is already there is kept. */
    if (is_object && place_status(to, &existing) == 0)
        return remove_checked(from);
    if (name_may_mean(to->name, "shallow") && to->role == ROLE_REF && place_status(to, &existing) == ENOENT)
        notices_add(&to->gate->notices, NOTICE_CHANGED, to->path,
                    "the sandbox made the repository shallow; remove this file to have all history again");
    tips_before_change(to);
    if (renameat2(source, from->name, target, to->name, may_replace ? 0 : RENAME_NOREPLACE) < 0)
        return errno;
    tips_after_change(to);
    if (to->role == ROLE_OTHER && place_is_own(from))
        place_note_own(to);
    if (is_object)
        gate_seal(to->gate, status);
    lock_forget(from);
    return 0;
}

/* `git stash` renames the index's lock to a file of its own. */
static int rename_from_draft(const struct gate_place *from, const struct gate_place *to,
                             const struct stat *status) {
    AUTO_BUFFER struct buffer content = {0};
    mode_t mode = 0;
    int problem =
        to->role == ROLE_OTHER ? gate_read_whole(from, GIT_INDEX_SIZE_LIMIT, &content, &mode) : EXDEV;
    if (problem)
        return problem;
    place_remove(to, 0);
    AUTO_CLOSE int file = place_open(to, O_WRONLY | O_CREAT | O_EXCL, gate_safe_mode(mode, false));
    if (file < 0 || !descriptor_write(file, buffer_slice(&content)) ||
        futimens(file, (struct timespec[]){status->st_atim, status->st_mtim}) < 0)
        return errno;
    gate_seal(to->gate, status);
    place_note_own(to);
    return remove_checked(from);
}

/* Where this gives EXDEV, `mv` copies the files one by one, and each is judged. */
int gate_rename(const struct gate_place *from, const struct gate_place *to, bool may_replace) {
    struct stat status;
    struct stat existing;
    int problem = gate_status(from, &status);
    problem = problem ? problem : check_removal(from);
    problem = problem ? problem : gate_check_writing(to);
    if (problem || strcmp(from->path, to->path) == 0)
        return problem;
    bool exists = gate_status(to, &existing) == 0;
    if (exists && (!may_replace || (S_ISDIR(existing.st_mode) && !S_ISDIR(status.st_mode))))
        return may_replace ? EISDIR : EEXIST;
    if (from->folder != to->folder)
        return EXDEV;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) && from->role == ROLE_OTHER && to->role == ROLE_OTHER &&
                       !place_holds_exception(from) && !place_holds_exception(to)
                   ? rename_real(from, to, &status, may_replace)
                   : EXDEV;
    if (to->is_lock && (!role_is_drafted(to->role) || lock_file(to) < 0))
        return place_refuse(to, "a lock is taken by making its file");
    if (role_is_drafted(to->role))
        return rename_to_draft(from, to, &status);
    return role_is_drafted(from->role) ? rename_from_draft(from, to, &status)
                                       : rename_real(from, to, &status, may_replace);
}

static int open_to_change(const struct gate_place *place) {
    int problem = place->is_lock && lock_file(place) < 0 ? place_refuse(place, FOREIGN_LOCK) : 0;
    if (problem || place->role == ROLE_STAND_IN || place->role == ROLE_ABSENT) {
        errno = EPERM;
        return -1;
    }
    return place_open(place, O_RDONLY, 0);
}

int gate_set_mode(const struct gate_place *place, mode_t mode) {
    struct stat status;
    int problem = gate_status(place, &status);
    if (problem)
        return problem;
    mode = gate_safe_mode(mode, S_ISDIR(status.st_mode));
    if (S_ISREG(status.st_mode) && role_is_drafted(place->role) &&
        (role_is_held(place->role) || draft_find(place))) {
        struct open_file file;
        if ((problem = gate_open_file(place, O_WRONLY, 0, &file)))
            return problem;
        file.draft->is_unjudged |= ((file.draft->mode ^ mode) & S_IXUSR) != 0;
        file.draft->mode = mode;
        problem = open_file_flush(&file);
        open_file_close(&file);
        return problem;
    }
    if (place->role == ROLE_SETTINGS)
        mode &= status.st_mode | S_IRWXU;
    AUTO_CLOSE int file = open_to_change(place);
    return file < 0 ? errno : outcome(fchmod(file, mode));
}

int gate_set_times(const struct gate_place *place, const struct timespec times[2]) {
    const struct draft *draft = role_is_drafted(place->role) ? draft_find(place) : NULL;
    if (draft)
        return draft->file < 0 ? ENOENT : outcome(futimens(draft->file, times));
    AUTO_CLOSE int file = open_to_change(place);
    return file < 0 ? errno : outcome(futimens(file, times));
}
