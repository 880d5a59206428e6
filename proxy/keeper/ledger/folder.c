#include "proxy/keeper/ledger/folder.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"
#include "conf/model/policy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    LOCK_PATIENCE_MS = 5 * SECONDS,
    LOCK_RETRY_MICROSECONDS = 100,
};

uint64_t ledger_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

bool ledger_write(int file, const void *bytes, size_t size, off_t place) {
    errno = ENOSPC; /* what a short write means */
    return pwrite(file, bytes, size, place) == (ssize_t)size;
}

/* Root may be acting in the folder of a service's user, who must be able to use what root makes there.
 * Callers follow no links, so that this user cannot make root give away any other file. */
static bool give_to(int file, const struct stat *status, uid_t owner) {
    return status->st_uid == owner || geteuid() != 0 || fchown(file, owner, -1) == 0;
}

/* Another proxy may be suspended while it holds the lock. So the wait is limited, and after one timeout later
 * calls do not wait until the lock has been had again. */
static bool lock(int folder) {
    static bool has_timed_out;
    uint64_t deadline = clock_now() + (has_timed_out ? 0 : LOCK_PATIENCE_MS);
    while ((has_timed_out = flock(folder, LOCK_EX | LOCK_NB) < 0) && errno == EWOULDBLOCK &&
           clock_now() < deadline)
        usleep(LOCK_RETRY_MICROSECONDS);
    return !has_timed_out;
}

bool ledger_open(struct ledger *ledger, const char *state, struct error *error) {
    *ledger = (struct ledger){.folder = -1};
    if (!policy_require_path(state, "state", error))
        return false;
    const char *path = ledger->path = memory_format("%s/" LEDGER_FOLDER, state);
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW;
    ledger->folder = open(path, flags);
    if (ledger->folder < 0 && errno == ENOENT) {
        if (!folder_make(path, 0700, error) || !folder_sync(state, error))
            return false;
        ledger->folder = open(path, flags);
    }
    struct stat outer;
    struct stat status;
    if (ledger->folder < 0 || stat(state, &outer) < 0 || fstat(ledger->folder, &status) < 0 ||
        !give_to(ledger->folder, &status, outer.st_uid))
        return fail(error, "cannot open %s: %m", path);
    ledger->owner = outer.st_uid;
    return lock(ledger->folder) ||
           fail(error, errno == EWOULDBLOCK ? "another process keeps %s locked" : "cannot lock %s: %m", path);
}

void ledger_close(struct ledger *ledger) {
    descriptor_close(&ledger->folder);
    free(ledger->path);
    ledger->path = NULL;
}

static int open_subfolder(const struct ledger *ledger, const char *name) {
    int found = folder_open(ledger->folder, name);
    if (found >= 0 || errno != ENOENT || mkdirat(ledger->folder, name, 0700) < 0)
        return found;
    AUTO_CLOSE int made = folder_open(ledger->folder, name);
    struct stat status;
    return made >= 0 && fstat(made, &status) == 0 && give_to(made, &status, ledger->owner)
               ? descriptor_take(&made)
               : -1;
}

int ledger_open_file(const struct ledger *ledger, const char *subfolder, const char *name, off_t *size,
                     struct error *error) {
    int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    AUTO_CLOSE int inner = subfolder ? open_subfolder(ledger, subfolder) : -1;
    AUTO_CLOSE int file =
        subfolder && inner < 0 ? -1 : openat(subfolder ? inner : ledger->folder, name, flags, 0600);
    struct stat status;
    bool is_open = file >= 0 && fstat(file, &status) == 0;
    if (is_open && (!S_ISREG(status.st_mode) || (status.st_uid != ledger->owner && status.st_nlink != 1))) {
        error_set(error, "it is not a plain file of the folder's owner");
        return -1;
    }
    if (!is_open || !give_to(file, &status, ledger->owner)) {
        error_set(error, "%m");
        return -1;
    }
    *size = status.st_size;
    return descriptor_take(&file);
}
