#include "netpolicy/copy/store.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"
#include "conf/model/locations.h"
#include "netpolicy/copy/encoding.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define RECORD "record"
#define FLUSHED "flushed"
#define FORMAT "netpolicy copy 1"

enum {
    LOCK_PATIENCE_MS = 2 * SECONDS, /* for what a killed command left running */
    LOCK_RETRY_MS = 10,
    FLUSH_DELAY_MS = 5 * SECONDS, /* a short run that changes nothing need never reach the disk */
    FILES_REMOVED_AT_ONCE = 2000,
};

/* NULL for a user without a home folder. */
static const char *store_path(struct arena *arena) {
    const char *state = location_launcher_state(arena);
    return state ? path_absolute(arena, state, "copies") : NULL;
}

static bool lacks_record(int folder) {
    struct stat status;
    return fstatat(folder, RECORD, &status, AT_SYMLINK_NOFOLLOW) == 0 ? !status.st_size : errno == ENOENT;
}

string_vector store_list(struct arena *arena) {
    const char *path = store_path(arena);
    AUTO_CLOSE int store = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    entry_vector entries = folder_list(arena, store);
    string_vector names = {0};
    vector_each (entry, &entries) {
        AUTO_CLOSE int folder = folder_open(store, entry->name);
        if (folder < 0)
            continue;
        if (entry->name[0] != '.' && !lacks_record(folder))
            vector_push(arena, &names, entry->name);
        else if (flock(folder, LOCK_EX | LOCK_NB) == 0 && (entry->name[0] == '.' || lacks_record(folder)))
            folder_remove(store, entry->name);
    }
    return names;
}

static const char *read_boot(struct arena *arena) {
    AUTO_BUFFER struct buffer id = {0};
    folder_read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &id);
    return arena_format(arena, "%s", buffer_string(&id));
}

static bool read_record(struct copy *copy, struct error *error) {
    struct decoder decoder;
    if (!encoding_load(&copy->arena, copy->lock, RECORD, &decoder))
        return fail(error, "cannot read %s/" RECORD ": %m", copy->path);
    struct slice format = slice_take_until(&decoder.rest, '\n');
    if (!slice_equals(format, SLICE(FORMAT)))
        return fail(error,
                    "%s has the format '%.*s', and this release reads only '" FORMAT "'; it is left as it is",
                    copy->path, SLICE_ARGS(slice_first(format, 40)));
    copy->id = encoding_take_text(&decoder);
    copy->boot = encoding_take_text(&decoder);
    copy->created = encoding_take_number(&decoder);
    copy->owner.user = (uid_t)encoding_take_number(&decoder);
    copy->owner.group = (gid_t)encoding_take_number(&decoder);
    while (decoder.rest.length && !decoder.is_damaged && copy->folders.count < TREE_TOP_LIMIT) {
        struct copied_folder folder = {encoding_take_text(&decoder)};
        folder.target = encoding_take_text(&decoder);
        vector_push(&copy->arena, &copy->folders, folder);
    }
    if (decoder.is_damaged || !copy->folders.count)
        return fail(error, "%s/" RECORD " is damaged", copy->path);
    copy->data = folder_open(copy->lock, "data");
    copy_act_as_owner(copy);
    return true;
}

static bool take_lock(struct copy *copy, enum store_access access, struct error *error) {
    for (uint64_t deadline = clock_now() + LOCK_PATIENCE_MS;; poll(NULL, 0, LOCK_RETRY_MS)) {
        descriptor_close(&copy->lock);
        if (access == STORE_CREATE && !location_make_launcher_folder(copy->path, error))
            return false;
        copy->lock = folder_open(AT_FDCWD, copy->path);
        if (copy->lock < 0 && errno != ENOENT)
            return fail(error, "cannot open %s: %m", copy->path);
        if (access != STORE_CREATE && (copy->lock < 0 || lacks_record(copy->lock)))
            return fail(error, "there is no kept copy named '%s'; see `netpolicy list`", copy->name);
        struct stat opened;
        struct stat named; /* the process that last had the lock may have removed the folder */
        copy->is_locked = flock(copy->lock, LOCK_EX | LOCK_NB) == 0 && fstat(copy->lock, &opened) == 0 &&
                          stat(copy->path, &named) == 0 && file_is_same(&opened, &named);
        if (copy->is_locked || access < STORE_WRITE)
            return true;
        if (clock_now() > deadline)
            return fail(error, "the copy '%s' is in use by a sandbox or another command", copy->name);
    }
}

bool store_open(struct copy *copy, const char *name, enum store_access access, struct error *error) {
    const char *store = store_path(&copy->arena);
    if (!store)
        return fail(error, "there is no place for copies: set HOME or XDG_STATE_HOME");
    if (!slice_is_word(slice_of(name), "-_.") || !ascii_is_alphanumeric(name[0]))
        return fail(error,
                    "'%s' cannot name a copy: use letters and digits, and after the first also - _ and .",
                    name);
    copy->name = name;
    copy->path = arena_format(&copy->arena, "%s/%s", store, name);
    copy->data_path = arena_format(&copy->arena, "%s/data", copy->path);
    if (access == STORE_CREATE)
        store_list(&copy->arena);
    return take_lock(copy, access, error) &&
           ((access == STORE_CREATE && lacks_record(copy->lock)) || read_record(copy, error));
}

void store_unlock(struct copy *copy) {
    copy_remove_scratch(copy);
    flock(copy->lock, LOCK_UN);
    copy->is_locked = false;
}

bool store_prepare(struct copy *copy, struct error *error) {
    folder_remove(copy->lock, "data");
    if (mkdirat(copy->lock, "data", 0700) < 0 || (copy->data = folder_open(copy->lock, "data")) < 0 ||
        (copy->is_root && fchown(copy->data, copy->owner.user, copy->owner.group) < 0))
        return fail(error, "cannot make %s: %m", copy->data_path);
    copy_act_as_owner(copy);
    for (size_t i = 0; i < copy->folders.count; i++)
        if (!folder_make(arena_format(&copy->arena, "%s/%zu", copy->data_path, i), 0700, error))
            return false;
    return folder_make(arena_format(&copy->arena, "%s/borrowed", copy->data_path), 0755, error);
}

bool store_publish(struct copy *copy, struct error *error) {
    AUTO_BUFFER struct buffer out = {0};
    buffer_append(&out, SLICE(FORMAT "\n"));
    encoding_put_text(&out, copy->id);
    encoding_put_text(&out, copy->boot = read_boot(&copy->arena));
    encoding_put_number(&out, (uint64_t)time(NULL));
    encoding_put_number(&out, copy->owner.user);
    encoding_put_number(&out, copy->owner.group);
    vector_each (folder, &copy->folders) {
        encoding_put_text(&out, folder->source);
        encoding_put_text(&out, folder->target);
    }
    copy_act_as_caller(copy);
    bool is_written =
        file_write(arena_format(&copy->arena, "%s/draft", copy->path), 0600, buffer_slice(&out), error) &&
        (renameat(copy->lock, "draft", copy->lock, RECORD) == 0 ||
         fail(error, "cannot write in %s: %m", copy->path));
    copy_act_as_owner(copy);
    return is_written;
}

pid_t store_detach(const int *kept, size_t count) {
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    setsid();
    close_range(STDIN_FILENO, STDERR_FILENO, 0);
    process_fill_standard_streams();
    process_close_all_but(kept, count);
    return 0;
}

bool store_remove(struct copy *copy, struct error *error) {
    copy_act_as_caller(copy);
    if (unlinkat(copy->lock, RECORD, 0) < 0 && errno != ENOENT)
        return fail(error, "cannot remove %s: %m", copy->path);
    copy->scratch = NULL;
    char id[13];
    random_hex(id, sizeof id - 1);
    const char *aside = arena_format(&copy->arena, "%s/.%s", path_parent(&copy->arena, copy->path), id);
    bool is_aside = rename(copy->path, aside) == 0; /* this can fail on a full disk */
    pid_t remover =
        is_aside && copy->manifest.count > FILES_REMOVED_AT_ONCE ? store_detach(&copy->lock, 1) : -1;
    /* store_flush_later() may make its marker during the first pass. It does that only once. */
    for (int pass = 0; pass < 2 && remover <= 0; pass++)
        folder_remove(AT_FDCWD, is_aside ? aside : copy->path);
    if (remover == 0)
        _exit(EXIT_SUCCESS);
    return true;
}

int store_flush_later(struct copy *copy) {
    int ends[2];
    if (folder_has(copy->data, FLUSHED) || !store_is_intact(copy) || pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    if (store_detach((int[]){ends[0], copy->data}, 2) == 0) {
        poll(&(struct pollfd){ends[0], POLLIN}, 1, FLUSH_DELAY_MS);
        if (folder_has(copy->data, "../" RECORD) && syncfs(copy->data) == 0 &&
            mknodat(copy->data, FLUSHED, S_IFREG | 0600, 0) == 0)
            fsync(copy->data);
        _exit(EXIT_SUCCESS);
    }
    close(ends[0]);
    return ends[1];
}

bool store_is_intact(struct copy *copy) {
    return folder_has(copy->data, FLUSHED) || strcmp(copy->boot, read_boot(&copy->arena)) == 0;
}
