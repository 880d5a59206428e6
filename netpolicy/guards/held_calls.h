/* The sandbox's system calls that wait for the watcher (seccomp_unotify(2)).
 *
 * The kernel lets nobody remove a file that is covered in their own view. So that an ignored folder with a
 * .env in it can be removed, such a sandbox's unlink() calls are held. modes.h says which chmod() calls are.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

enum held_kind {
    HELD_UNLINK,
    HELD_CHMOD,
    HELD_FCHMOD, /* `folder` is the file itself, and there is no path */
};

struct held_call {
    uint64_t id;
    enum held_kind kind;
    pid_t caller;
    mode_t mode;
    int folder;       /* the caller's descriptor, or AT_FDCWD */
    const char *name; /* the last part of `path`; "" if that could not be read */
    char path[PATH_MAX];
};

enum {
    HELD_CALL_GOES_ON = -1 /* the kernel carries out the call as usual */
};

/* False if the caller has gone. */
bool held_call_receive(int listener, struct held_call *call);
/* Opens a path as the call would, with O_PATH. `processes` is the /proc in which the caller has its id. */
int held_call_open(const struct held_call *call, int processes, const char *path);
bool held_call_find_folder(const struct held_call *call, int processes, struct stat *status);
/* `outcome` is 0, an errno, or HELD_CALL_GOES_ON. */
void held_call_answer(int listener, const struct held_call *call, int outcome);
