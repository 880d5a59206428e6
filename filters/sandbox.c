/* What a sandbox may ask of the kernel. */
#include "filters/filters.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define NEW_NAMESPACES                                                                         \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | \
     CLONE_NEWCGROUP)

/* Calls that are not listed get ENOSYS, which programs take for an older kernel. Among them are io_uring,
 * which works unseen by this filter; the keyrings, which are the caller's; and clone3, whose flags are in
 * memory that a filter cannot read. */
const struct filter_table sandbox_filter = {
    ENOSYS,
    (const struct call_rule[]){
        /* Files. */
        {"access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat "
         "faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchown fchownat fcntl fdatasync flock "
         "fstat fstatfs fsync ftruncate futimesat getcwd getdents getdents64 ioctl lchown link linkat "
         "lseek lstat mkdir mkdirat mknod mknodat newfstatat open openat openat2 pipe pipe2 pread64 preadv "
         "preadv2 pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv rename renameat "
         "renameat2 rmdir sendfile splice stat statfs statx symlink symlinkat sync sync_file_range syncfs "
         "tee truncate umask unlink unlinkat utime utimensat utimes write writev"},
        {"fgetxattr flistxattr fremovexattr fsetxattr getxattr lgetxattr listxattr llistxattr lremovexattr "
         "lsetxattr removexattr setxattr"},
        /* Waiting, and time. */
        {"alarm clock_getres clock_gettime clock_nanosleep epoll_create epoll_create1 epoll_ctl "
         "epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 futex futex_waitv get_robust_list getitimer "
         "gettimeofday inotify_add_watch inotify_init inotify_init1 inotify_rm_watch io_cancel io_destroy "
         "io_getevents io_setup io_submit nanosleep pause poll ppoll pselect6 select set_robust_list "
         "setitimer time timer_create timer_delete timer_getoverrun timer_gettime timer_settime "
         "timerfd_create timerfd_gettime timerfd_settime times"},
        /* Memory. */
        {"brk madvise membarrier memfd_create mincore mlock mlock2 mlockall mmap mprotect mremap msync "
         "munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect"},
        /* Processes, and debugging them. */
        {"arch_prctl capget capset execve execveat exit exit_group fork getcpu getegid geteuid getgid "
         "getgroups getpgid getpgrp getpid getppid getpriority getrandom getresgid getresuid getrlimit "
         "getrusage getsid gettid getuid ioprio_get ioprio_set landlock_add_rule landlock_create_ruleset "
         "landlock_restrict_self pidfd_open prctl prlimit64 process_vm_readv process_vm_writev ptrace rseq "
         "sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam "
         "sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam "
         "sched_setscheduler sched_yield seccomp set_tid_address setfsgid setfsuid setgid setgroups "
         "setpgid setpriority setregid setresgid setresuid setreuid setrlimit setsid setuid sysinfo uname "
         "vfork wait4 waitid"},
        {"clone", 0, {{0, NEW_NAMESPACES, 0}}},
        {"personality", 0, {{0, INT_BITS & ~(PER_LINUX32 | UNAME26), 0}}},
        {"personality", 0, {{0, INT_BITS, INT_BITS}}}, /* this value only reads the personality */
        /* Signals. */
        {"kill pidfd_send_signal restart_syscall rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo "
         "rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd signalfd4 "
         "tgkill tkill"},
        /* Between processes. */
        {"mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv "
         "msgsnd semctl semget semop semtimedop shmat shmctl shmdt shmget"},
        /* Sockets, but not vsock, which reaches the hypervisor from any network namespace. */
        {"accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg recvmsg "
         "sendmmsg sendmsg sendto setsockopt shutdown"},
        {"socket socketpair", 0, {{0, INT_BITS, AF_UNIX}}},
        {"socket", 0, {{0, INT_BITS, AF_INET}}},
        {"socket", 0, {{0, INT_BITS, AF_INET6}}},
        {"socket", 0, {{0, INT_BITS, AF_NETLINK}, {2, INT_BITS, NETLINK_ROUTE}}},
        {"socket", 0, {{0, INT_BITS, AF_NETLINK}, {2, INT_BITS, NETLINK_SOCK_DIAG}}},
        /* useradd and sudo go on without an audit socket only if they are told this. */
        {"socket", EPROTONOSUPPORT, {{0, INT_BITS, AF_NETLINK}, {2, INT_BITS, NETLINK_AUDIT}}},
        /* These get EPERM, which is what programs expect when they lack privilege. */
        {"chroot mount setns sethostname umount2 unshare", EPERM},
        {0},
    }};

/* Of two filters that both refuse a call, the later one gives the error. */
const struct filter_table sandbox_arguments_filter = {
    0, (const struct call_rule[]){
           /* Typing into a terminal, and giving one another line discipline. */
           {"ioctl", EPERM, {{1, INT_BITS, TIOCSTI}}},
           {"ioctl", EPERM, {{1, INT_BITS, TIOCLINUX}}},
           {"ioctl", EPERM, {{1, INT_BITS, TIOCSETD}}},
           {"clone", EPERM, {{0, CLONE_NEWUSER, CLONE_NEWUSER}}},
           {"socket", EAFNOSUPPORT, {{0, INT_BITS, AF_VSOCK}}},
           {0},
       }};

/* open() reads its mode only when it creates; otherwise that register holds whatever it held. */
/* clang-format off */
#define REFUSE_MODE_BIT(bit, on_chmod)                             \
    {"chmod fchmod", on_chmod, {{1, bit, bit}}},                   \
    {"fchmodat", on_chmod, {{2, bit, bit}}},                       \
    {"creat mknod", EPERM, {{1, bit, bit}}},                       \
    {"mknodat", EPERM, {{2, bit, bit}}},                           \
    {"open", EPERM, {{1, O_CREAT, O_CREAT}, {2, bit, bit}}},       \
    {"open", EPERM, {{1, O_TMPFILE, O_TMPFILE}, {2, bit, bit}}},   \
    {"openat", EPERM, {{2, O_CREAT, O_CREAT}, {3, bit, bit}}},     \
    {"openat", EPERM, {{2, O_TMPFILE, O_TMPFILE}, {3, bit, bit}}}
/* A filter cannot read the mode of openat2(). */
#define NO_SETUID_FILES(on_chmod) \
    REFUSE_MODE_BIT(S_ISUID, on_chmod), REFUSE_MODE_BIT(S_ISGID, on_chmod), {"openat2", ENOSYS}
#define HOLD_REMOVALS {"unlink", ASK_LISTENER}, {"unlinkat", ASK_LISTENER, {{2, AT_REMOVEDIR, 0}}}
/* clang-format on */

/* A setuid file that the sandbox makes on an idmapped mount would, on the host, run as the mount's owner. */
const struct filter_table no_setuid_files_filter = {0,
                                                    (const struct call_rule[]){NO_SETUID_FILES(EPERM), {0}}};

/* Landlock cannot stop the exec of a file that has no path, which would get round sandbox.commands. */
const struct filter_table no_memory_files_filter = {
    0, (const struct call_rule[]){{"memfd_create", ENOSYS}, {0}}};

const struct filter_table removals_filter = {0, (const struct call_rule[]){HOLD_REMOVALS, {0}}};

/* A process can have only one listener, so both kinds of held call need a filter together. */
const struct filter_table modes_filter = {0, (const struct call_rule[]){NO_SETUID_FILES(ASK_LISTENER), {0}}};
const struct filter_table modes_and_removals_filter = {
    0, (const struct call_rule[]){NO_SETUID_FILES(ASK_LISTENER), HOLD_REMOVALS, {0}}};

/* For an image in which root is the only user. Package managers stop if one of these calls fails. */
const struct filter_table one_owner_filter = {
    0, (const struct call_rule[]){{"chown fchown fchownat lchown", PRETEND}, {0}}};
const struct filter_table one_user_filter = {
    0, (const struct call_rule[]){{"setgid setgroups setregid setresgid setresuid setreuid setuid", PRETEND},
                                  {0}}};

/* For a gVisor guest, whose kernel would let a command kill or stop process 1. */
const struct filter_table shielded_init_filter = {
    0, (const struct call_rule[]){
           {"kill rt_sigqueueinfo rt_tgsigqueueinfo tgkill tkill", PRETEND, {{0, INT_BITS, 1}}}, {0}}};
