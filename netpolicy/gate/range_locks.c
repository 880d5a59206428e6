#include "netpolicy/gate/range_locks.h"

#include "base/list.h"
#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>

enum {
    RETRY_MS = 10
};

struct attempt {
    struct list link;
    fuse_req_t request;
    int file;
    int operation; /* the operation for flock(), or 0 for a lock on `range` */
    struct flock range;
};

static struct list waiting;

static int try_once(struct attempt *attempt) {
    attempt->range.l_pid = 0;
    if (attempt->file < 0)
        return 0;
    int result = attempt->operation ? flock(attempt->file, attempt->operation | LOCK_NB)
                                    : fcntl(attempt->file, F_OFD_SETLK, &attempt->range);
    return result < 0 ? errno : 0;
}

static void begin(struct attempt attempt, bool waits) {
    int problem = try_once(&attempt);
    if (problem != EAGAIN || !waits) {
        fuse_reply_err(attempt.request, problem);
        return;
    }
    struct attempt *kept = memory_new(sizeof *kept);
    *kept = attempt;
    list_append(&waiting, &kept->link);
}

void range_lock_test(fuse_req_t request, int file, struct flock *range) {
    range->l_pid = 0;
    if (file < 0) {
        range->l_type = F_UNLCK;
    } else if (fcntl(file, F_OFD_GETLK, range) < 0) {
        fuse_reply_err(request, errno);
        return;
    }
    range->l_pid = 0;
    fuse_reply_lock(request, range);
}

void range_lock_set(fuse_req_t request, int file, const struct flock *range, bool waits) {
    begin((struct attempt){.request = request, .file = file, .range = *range}, waits);
}

void range_lock_whole(fuse_req_t request, int file, int operation) {
    begin((struct attempt){.request = request, .file = file, .operation = operation}, !(operation & LOCK_NB));
}

int range_locks_retry(void) {
    int wait = -1;
    list_each (link, &waiting) {
        struct attempt *attempt = CONTAINER_OF(link, struct attempt, link);
        int problem = fuse_req_interrupted(attempt->request) ? EINTR : try_once(attempt);
        if (problem == EAGAIN) {
            wait = RETRY_MS;
            continue;
        }
        fuse_reply_err(attempt->request, problem);
        list_remove(link);
        free(attempt);
    }
    return wait;
}
