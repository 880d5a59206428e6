#include "netpolicy/guards/removals.h"

#include "base/memory.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

bool removal_receive(int listener, struct removal *removal) {
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return false;
    bool has_folder = call.data.nr == SYS_unlinkat;
    removal->id = call.id;
    removal->caller = (pid_t)call.pid;
    removal->folder = has_folder ? (int)call.data.args[0] : AT_FDCWD;
    struct iovec ours = {removal->path, sizeof removal->path - 1};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the caller */
    struct iovec theirs = {(void *)call.data.args[has_folder], ours.iov_len};
    ssize_t length = process_vm_readv(removal->caller, &ours, 1, &theirs, 1, 0);
    removal->path[length > 0 ? length : 0] = 0;
    const char *slash = strrchr(removal->path, '/');
    removal->name = slash ? slash + 1 : removal->path;
    return true;
}

/* The caller can change the path in its memory meanwhile. That is harmless, since it could have asked for the
 * other path directly. */
bool removal_find_folder(const struct removal *removal, int processes, struct stat *status) {
    AUTO_FREE char *start = removal->folder == AT_FDCWD || removal->path[0] == '/'
                                ? memory_format("%d/cwd", removal->caller)
                                : memory_format("%d/fd/%d", removal->caller, removal->folder);
    AUTO_FREE char *above = memory_format("%.*s.", (int)(removal->name - removal->path), removal->path);
    AUTO_CLOSE int base = openat(processes, start, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    AUTO_CLOSE int folder = (int)syscall(SYS_openat2, base, above, &how, sizeof how);
    return folder >= 0 && fstat(folder, status) == 0;
}

void removal_answer(int listener, const struct removal *removal, int outcome) {
    struct seccomp_notif_resp answer = {.id = removal->id};
    if (outcome == REMOVAL_GOES_ON)
        answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else
        answer.error = -outcome;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}
