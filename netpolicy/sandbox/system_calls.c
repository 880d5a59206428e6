#include "netpolicy/sandbox/system_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    SYSTEM_CALL_FCHMODAT2 = 452
}; /* the same on every architecture, and newer than Debian 12's headers */

#define LOW_32_BITS 0xffffffffU /* the kernel ignores the rest of an int argument, so we must too */

/* Refuses the call if (argument & mask) == value; always, if the mask is 0. */
struct restriction {
    int call;
    int error;
    unsigned argument;
    uint64_t mask;
    uint64_t value;
};

static const struct restriction always[] = {
    /* vsock reaches the hypervisor, whatever the network namespace. */
    {SCMP_SYS(socket), EAFNOSUPPORT, 0, LOW_32_BITS, AF_VSOCK},
    /* io_uring does the work of other calls unseen by this filter. */
    {SCMP_SYS(io_uring_setup), ENOSYS},
    /* The caller's keyrings are inherited, and may hold secrets. */
    {SCMP_SYS(keyctl), ENOSYS},
    {SCMP_SYS(add_key), ENOSYS},
    {SCMP_SYS(request_key), ENOSYS},
    /* Typing into the caller's terminal. */
    {SCMP_SYS(ioctl), EPERM, 1, LOW_32_BITS, TIOCSTI},
    {SCMP_SYS(ioctl), EPERM, 1, LOW_32_BITS, TIOCLINUX},
    /* A user namespace would give capabilities back. clone3 hides its flags; libc falls back to clone. */
    {SCMP_SYS(unshare), EPERM, 0, CLONE_NEWUSER, CLONE_NEWUSER},
    {SCMP_SYS(clone), EPERM, 0, CLONE_NEWUSER, CLONE_NEWUSER},
    {SCMP_SYS(clone3), ENOSYS},
};

/* Calls that set a file's mode, and which argument that is. */
static const struct {
    int call;
    unsigned argument;
} mode_setters[] = {
    {SCMP_SYS(chmod), 1},       {SCMP_SYS(fchmod), 1}, {SCMP_SYS(fchmodat), 2},
    {SYSTEM_CALL_FCHMODAT2, 2}, {SCMP_SYS(creat), 1},  {SCMP_SYS(open), 2},
    {SCMP_SYS(openat), 3},      {SCMP_SYS(mknod), 1},  {SCMP_SYS(mknodat), 2},
};

static int add(scmp_filter_ctx filter, struct restriction rule) {
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO((unsigned)rule.error), rule.call, rule.mask ? 1 : 0,
                            SCMP_CMP(rule.argument, SCMP_CMP_MASKED_EQ, rule.mask, rule.value));
}

/* open() reads its mode only when it creates; otherwise that register holds whatever it held. */
static int forbid_mode_bit(scmp_filter_ctx filter, int call, unsigned argument, uint64_t bit) {
    if (call != SCMP_SYS(open) && call != SCMP_SYS(openat))
        return add(filter, (struct restriction){call, EPERM, argument, bit, bit});
    static const uint64_t creating[] = {O_CREAT, O_TMPFILE};
    int problem = 0;
    for (size_t i = 0; i < COUNT_OF(creating) && !problem; i++)
        problem = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 2,
                                   SCMP_CMP(argument - 1, SCMP_CMP_MASKED_EQ, creating[i], creating[i]),
                                   SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, bit, bit));
    return problem;
}

static int forbid_setuid_files(scmp_filter_ctx filter) {
    int problem = add(filter, (struct restriction){SCMP_SYS(openat2), ENOSYS}); /* it hides its mode */
    for (size_t i = 0; i < 2 * COUNT_OF(mode_setters) && !problem; i++)
        problem = forbid_mode_bit(filter, mode_setters[i / 2].call, mode_setters[i / 2].argument,
                                  i % 2 ? S_ISGID : S_ISUID);
    return problem;
}

bool system_calls_restrict(bool writes_as_another_user, struct error *error) {
    scmp_filter_ctx filter = memory_require(seccomp_init(SCMP_ACT_ALLOW));
    /* Another architecture's calls have other numbers, and would go round every rule. */
    int problem = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    for (size_t i = 0; i < COUNT_OF(always) && !problem; i++)
        problem = add(filter, always[i]);
    if (!problem && writes_as_another_user)
        problem = forbid_setuid_files(filter);
    problem = problem ? problem : seccomp_load(filter);
    seccomp_release(filter);
    return !problem || fail(error, "cannot filter system calls: %s", strerror(-problem));
}
