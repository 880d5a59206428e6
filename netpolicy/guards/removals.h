/* The kernel lets nobody remove a file that is covered in their own view. So that an ignored folder with a
 * .env in it can be removed, such a sandbox's unlink() calls come to the watcher first (seccomp_unotify(2)).
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

struct removal {
    uint64_t id;
    pid_t caller;
    int folder;       /* the caller's descriptor, or AT_FDCWD */
    const char *name; /* the last part of `path`; "" if that could not be read */
    char path[PATH_MAX];
};

enum {
    REMOVAL_GOES_ON = -1 /* the kernel carries out the call as usual */
};

/* False if the caller has gone. */
bool removal_receive(int listener, struct removal *removal);
/* `processes` is the /proc in which the caller has its id. */
bool removal_find_folder(const struct removal *removal, int processes, struct stat *status);
/* `outcome` is 0, an errno, or REMOVAL_GOES_ON. */
void removal_answer(int listener, const struct removal *removal, int outcome);
