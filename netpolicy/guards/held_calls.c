#include "netpolicy/guards/held_calls.h"

#include "base/memory.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static enum held_kind kind_of(int number) {
#ifdef SYS_chmod
    if (number == SYS_chmod)
        return HELD_CHMOD;
#endif
    if (number == SYS_fchmod)
        return HELD_FCHMOD;
    return number == SYS_fchmodat ? HELD_CHMOD : HELD_UNLINK;
}

static void read_path(struct held_call *call, uint64_t address) {
    struct iovec ours = {call->path, sizeof call->path - 1};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the caller */
    struct iovec theirs = {(void *)address, ours.iov_len};
    ssize_t length = call->kind == HELD_FCHMOD ? 0 : process_vm_readv(call->caller, &ours, 1, &theirs, 1, 0);
    call->path[length > 0 ? length : 0] = 0;
    const char *slash = strrchr(call->path, '/');
    call->name = slash ? slash + 1 : call->path;
}

bool held_call_receive(int listener, struct held_call *call) {
    struct seccomp_notif notice = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
        return false;
    bool has_folder = notice.data.nr == SYS_unlinkat || notice.data.nr == SYS_fchmodat;
    call->id = notice.id;
    call->kind = kind_of(notice.data.nr);
    call->caller = (pid_t)notice.pid;
    call->mode = (mode_t)notice.data.args[has_folder + 1];
    call->folder = has_folder || call->kind == HELD_FCHMOD ? (int)notice.data.args[0] : AT_FDCWD;
    read_path(call, notice.data.args[has_folder]);
    return true;
}

/* The caller can change the path in its memory meanwhile. That is harmless, since it could have asked for the
 * other path directly. */
int held_call_open(const struct held_call *call, int processes, const char *path) {
    AUTO_FREE char *start = call->folder == AT_FDCWD || path[0] == '/'
                                ? memory_format("%d/cwd", call->caller)
                                : memory_format("%d/fd/%d", call->caller, call->folder);
    AUTO_CLOSE int base = openat(processes, start, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    return (int)syscall(SYS_openat2, base, path, &how, sizeof how);
}

bool held_call_find_folder(const struct held_call *call, int processes, struct stat *status) {
    AUTO_FREE char *above = memory_format("%.*s.", (int)(call->name - call->path), call->path);
    AUTO_CLOSE int folder = held_call_open(call, processes, above);
    return folder >= 0 && fstat(folder, status) == 0;
}

void held_call_answer(int listener, const struct held_call *call, int outcome) {
    struct seccomp_notif_resp answer = {.id = call->id};
    if (outcome == HELD_CALL_GOES_ON)
        answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else
        answer.error = -outcome;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}
