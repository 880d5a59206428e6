#include "netpolicy/images/store.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"
#include "conf/model/locations.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#define WORK "work"
#define STRANDED "stranded"
#define DRAFT_LINK "outside"

const char *image_store_path(const struct store *store, const char *folder, const char *name) {
    return arena_format(store->arena, "%s/%s%s%s", store->path, folder, name ? "/" : "", name ? name : "");
}

static const char *new_path(const struct store *store, const char *folder) {
    char name[17];
    random_hex(name, sizeof name - 1);
    return image_store_path(store, folder, name);
}

/* An ordinary user has power over the files of subordinate ids only in a namespace that has those ids. */
static void remove_with_ids(const struct image_ids *ids, const char *path) {
    struct error ignored;
    struct id_pair pairs[IMAGE_PAIR_LIMIT];
    int mapped[2];
    if (pipe2(mapped, O_CLOEXEC) < 0)
        return;
    pid_t child = namespaces_fork(CLONE_NEWUSER, -1, &ignored);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(mapped[1]);
        if (read(mapped[0], &(char){0}, 1) == 0)
            folder_remove(AT_FDCWD, path);
        _exit(0);
    }
    if (child > 0)
        namespaces_map(child, pairs, ids_pairs(ids, pairs), &ignored);
    close(mapped[0]);
    close(mapped[1]);
    if (child > 0)
        process_wait(child);
}

static bool remove_tree(const struct store *store, const char *path) {
    folder_remove(AT_FDCWD, path);
    if (folder_has(AT_FDCWD, path) && store->ids.count)
        remove_with_ids(&store->ids, path);
    return !folder_has(AT_FDCWD, path);
}

static const char *draft_ending(const struct store *store, const char *work_path) {
    return arena_format(store->arena, ".partial-%s", strrchr(work_path, '/') + 1);
}

static void remove_draft(const struct store *store, const char *work_path) {
    char draft[PATH_MAX] = {0};
    if (readlink(path_absolute(store->arena, work_path, DRAFT_LINK), draft, sizeof draft - 1) > 0 &&
        slice_ends_with(slice_of(draft), slice_of(draft_ending(store, work_path))))
        folder_remove(AT_FDCWD, draft);
}

/* What stays is moved aside, or every launch would try again. */
static void discard(const struct store *store, const char *path) {
    remove_draft(store, path);
    if (!remove_tree(store, path))
        rename(path, new_path(store, STRANDED));
}

static void clear_abandoned_work(const struct store *store) {
    entry_vector entries = {0};
    folder_read_path(store->arena, image_store_path(store, WORK, NULL), &entries);
    vector_each (entry, &entries) {
        const char *path = image_store_path(store, WORK, entry->name);
        AUTO_CLOSE int folder = folder_open(AT_FDCWD, path);
        if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0)
            discard(store, path);
    }
}

bool image_store_open(struct arena *arena, const struct image_ids *ids, struct store *store,
                      struct error *error) {
    const char *state = location_launcher_state(arena);
    if (!state)
        return fail(error, "there is no folder to keep images in; set HOME or XDG_STATE_HOME");
    *store = (struct store){arena, path_absolute(arena, state, "images"), *ids};
    struct stat status;
    if (stat(store->path, &status) < 0)
        return errno == ENOENT || fail(error, "cannot open %s: %m", store->path);
    if (status.st_uid != geteuid())
        return fail(error, "%s belongs to another user", store->path);
    if (status.st_mode & 077 && chmod(store->path, 0700) < 0)
        return fail(error, "cannot close %s to other users: %m", store->path);
    clear_abandoned_work(store);
    return true;
}

static bool make_folders(const struct store *store, struct error *error) {
    static const char *const folders[] = {STORE_CACHE, STORE_NAMES, STORE_SNAPSHOTS, WORK, STRANDED};
    bool is_made = location_make_launcher_folder(path_parent(store->arena, store->path), error);
    for (size_t i = 0; is_made && i < COUNT_OF(folders); i++)
        is_made = folder_make(image_store_path(store, folders[i], NULL), 0700, error);
    return is_made;
}

/* Each number has one byte of one file, so that no lock files pile up. */
int image_store_lock(const struct store *store, uint64_t number, struct error *error) {
    if (!make_folders(store, error))
        return -1;
    AUTO_CLOSE int file = open(image_store_path(store, "lock", NULL), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct flock range = {.l_type = F_WRLCK, .l_start = (off_t)(number >> 2), .l_len = 1};
    if (file >= 0 && fcntl(file, F_OFD_SETLK, &range) < 0)
        log_line("waiting for another command that is getting the same image");
    if (file >= 0 && TEMP_FAILURE_RETRY(fcntl(file, F_OFD_SETLKW, &range)) == 0)
        return descriptor_take(&file);
    error_set(error, "cannot lock %s: %m", store->path);
    return -1;
}

/* This takes no room, so it works on a full disk. */
bool image_store_remove(const struct store *store, const char *path, struct error *error) {
    const char *aside = new_path(store, WORK);
    if (rename(path, aside) < 0)
        return fail(error, "cannot remove %s: %m", path);
    discard(store, aside);
    return true;
}

bool image_store_clear_stranded(const struct store *store, struct error *error) {
    entry_vector entries = {0};
    bool is_clear = true;
    folder_read_path(store->arena, image_store_path(store, STRANDED, NULL), &entries);
    vector_each (entry, &entries)
        is_clear &= remove_tree(store, image_store_path(store, STRANDED, entry->name));
    return is_clear ||
           fail(error, "%s has files of subordinate ids that are no longer yours; root can empty it",
                image_store_path(store, STRANDED, NULL));
}

bool work_begin(const struct store *store, struct work *work, struct error *error) {
    if (!make_folders(store, error))
        return false;
    /* Until it is locked, another command may take a new folder for abandoned and remove it. */
    while (true) {
        const char *path = new_path(store, WORK);
        if (mkdir(path, 0700) < 0)
            return fail(error, "cannot make a folder in %s: %m", store->path);
        AUTO_CLOSE int folder = folder_open(AT_FDCWD, path);
        if (folder < 0 ? errno != ENOENT : TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) < 0)
            return fail(error, "cannot lock %s: %m", path);
        if (folder_has(AT_FDCWD, path)) {
            *work = (struct work){store, path, descriptor_take(&folder)};
            return true;
        }
    }
}

const char *work_make_folder(const struct work *work, const char *name, struct error *error) {
    const char *path = path_absolute(work->store->arena, work->path, name);
    struct identity owner = work->store->ids.root;
    if (mkdir(path, 0700) == 0 && chmod(path, 0755) == 0 && chown(path, owner.user, owner.group) == 0)
        return path;
    error_set(error, "cannot make %s: %m", path);
    return NULL;
}

const char *work_name_draft(const struct work *work, const char *path) {
    const char *draft = arena_format(work->store->arena, "%s%s", path, draft_ending(work->store, work->path));
    return symlinkat(draft, work->lock, DRAFT_LINK) == 0 ? draft : NULL;
}

bool work_publish(const struct work *work, const char *made, const char *path, unsigned flags,
                  struct error *error) {
    AUTO_CLOSE int disk = open(made, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (disk >= 0 && syncfs(disk) == 0 && renameat2(AT_FDCWD, made, AT_FDCWD, path, flags) == 0)
        return folder_sync(path_parent(work->store->arena, path), error);
    int cause = errno;
    error_set(error, "cannot write %s: %m", path);
    errno = cause;
    return false;
}

void work_end(struct work *work) {
    if (!work->path)
        return;
    discard(work->store, work->path);
    close(work->lock);
    *work = (struct work){0};
}
