#include "netpolicy/guards/modes.h"

#include "base/memory.h"
#include "base/slice.h"

#include <errno.h>
#include <fcntl.h>

bool modes_is_change(const struct held_call *call) {
    return call->kind == HELD_CHMOD || call->kind == HELD_FCHMOD;
}

/* libc names a file that it has opened with O_PATH through /proc/self, which here would be the watcher. */
static int open_subject(const struct held_call *call, int processes) {
    struct slice path = slice_of(call->path);
    uint64_t descriptor = (uint64_t)call->folder;
    if (call->kind == HELD_CHMOD &&
        !(slice_take_prefix(&path, SLICE("/proc/self/fd/")) && slice_to_number(path, INT_MAX, &descriptor)))
        return held_call_open(call, processes, call->path);
    AUTO_FREE char *opened = memory_format("%d/fd/%d", call->caller, (int)descriptor);
    return openat(processes, opened, O_PATH | O_CLOEXEC);
}

int modes_change(const struct held_call *call, int processes) {
    AUTO_CLOSE int subject = open_subject(call, processes);
    struct stat status;
    if (subject < 0 || fstat(subject, &status) < 0)
        return errno;
    mode_t dropped = S_ISDIR(status.st_mode) ? 0 : S_ISUID | S_ISGID; /* on a folder they give no power */
    AUTO_FREE char *path = memory_format("self/fd/%d", subject);
    return fchmodat(processes, path, call->mode & ALLPERMS & ~dropped, 0) == 0 ? 0 : errno;
}
