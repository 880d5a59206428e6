/* What our own long-lived processes may ask of the kernel. */
#include "filters/filters.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define HOLDER_CALLS                                                                                    \
    "accept4 brk capset clock_gettime close connect exit_group getrandom madvise mmap mprotect munmap " \
    "poll ppoll recvfrom recvmsg restart_syscall sendmsg sendto setsockopt"

const struct filter_table holder_filter = {
    EPERM, (const struct call_rule[]){
               {HOLDER_CALLS},
               {"socket", 0, {{0, INT_BITS, AF_UNIX}, {1, INT_BITS, SOCK_SEQPACKET | SOCK_CLOEXEC}}},
               {0},
           }};

/* It also makes the sockets by which the proxy reaches the container's peers. */
const struct filter_table container_holder_filter = {
    EPERM, (const struct call_rule[]){
               {HOLDER_CALLS " pread64"},
               {"socket", 0, {{0, INT_BITS, AF_UNIX}, {1, INT_BITS, SOCK_SEQPACKET | SOCK_CLOEXEC}}},
               {"socket", 0, {{0, INT_BITS, AF_INET}, {2, INT_BITS, 0}}},
               {0},
           }};

/* The worker may not seek, so it can only add to the audit log. */
const struct filter_table worker_filter = {
    EPERM, (const struct call_rule[]){
               {"accept4 brk clock_gettime clock_nanosleep close connect dup dup3 epoll_create1 epoll_ctl "
                "epoll_pwait epoll_pwait2 epoll_wait "
                "exit exit_group fstat futex getegid geteuid getgid getpeername getpid getrandom getsockname "
                "getsockopt gettid gettimeofday getuid "
                "madvise mlock2 mremap munmap newfstatat pipe2 pread64 read recvfrom recvmsg restart_syscall "
                "rseq rt_sigaction "
                "rt_sigprocmask rt_sigreturn sched_getaffinity sched_yield sendmsg sendto set_robust_list "
                "setsockopt shutdown "
                "sigaltstack stat statx sysinfo uname write writev"},
               {"mmap mprotect", 0, {{2, PROT_EXEC, 0}}},
               {"openat", 0, {{2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}}},
               {"socket", 0, {{0, INT_BITS, AF_INET}}},
               {"socket", 0, {{0, INT_BITS, AF_INET6}}},
               {"socket", 0, {{0, INT_BITS, AF_NETLINK}, {2, INT_BITS, NETLINK_ROUTE}}},
               {"socketpair", 0, {{1, INT_BITS, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC}}},
               {"fcntl", 0, {{1, INT_BITS, F_GETFL}}},
               {"fcntl", 0, {{1, INT_BITS, F_SETFL}}},
               {"fcntl", 0, {{1, INT_BITS, F_SETFD}}},
               {"fcntl", 0, {{1, INT_BITS, F_SETLK}}}, /* for its turn at an audit log that is a pipe */
               {"ioctl", 0, {{1, INT_BITS, SIOCOUTQ}}},
               {"ioctl", 0, {{1, INT_BITS, SIOCGIFINDEX}}}, /* for a name server at fe80::1%eth0 */
               {"clone", 0, {{0, CLONE_THREAD, CLONE_THREAD}}},
               {"lseek", ESPIPE},
               {"clone3", ENOSYS}, /* a filter cannot read its flags; libc falls back on clone */
               {0},
           }};

#define BASIC_CALLS                                                                                 \
    "brk clock_gettime close exit_group fstat futex getpid getrandom gettid madvise mremap munmap " \
    "newfstatat "                                                                                   \
    "poll ppoll read recvmsg restart_syscall rt_sigprocmask sendmsg sigaltstack statx sysinfo write"

/* The gate may change a mode or a time only through a descriptor, since Landlock does not check such changes
 * by path. */
const struct filter_table gate_filter = {
    EPERM, (const struct call_rule[]){
               {BASIC_CALLS},
               {"fchmod flock fstatfs fsync ftruncate getcwd getdents64 getuid lseek memfd_create mkdirat "
                "mlock2 openat openat2 pread64 pwrite64 readlinkat renameat renameat2 sched_yield symlinkat "
                "unlinkat writev"},
               {"faccessat faccessat2 readlink"}, /* realpath(), in the receiver of `netpolicy cp` */
               {"fsetxattr"},                     /* there too, to taint a .env file */
               {"utimensat", 0, {{1, UINT64_MAX, 0}}},
               {"mmap mprotect", 0, {{2, PROT_EXEC, 0}}},
               {"fcntl", 0, {{1, INT_BITS, F_GETFD}}},
               {"fcntl", 0, {{1, INT_BITS, F_OFD_GETLK}}},
               {"fcntl", 0, {{1, INT_BITS, F_OFD_SETLK}}},
               {"fcntl", 0, {{1, INT_BITS, F_SETFL}}},
               {"fcntl", 0, {{1, INT_BITS, F_DUPFD_CLOEXEC}}},
               {0},
           }};

const struct filter_table watcher_filter = {
    EPERM, (const struct call_rule[]){
               {BASIC_CALLS},
               {"fchdir fchmodat getcwd inotify_add_watch ioctl mkdirat mknodat "
                "mount_setattr move_mount open_tree openat openat2 "
                "pidfd_send_signal process_vm_readv unlinkat"},
               {"setns", 0, {{1, INT_BITS, CLONE_NEWNS}}},
               {"mmap mprotect", 0, {{2, PROT_EXEC, 0}}},
               {"fcntl", 0, {{1, INT_BITS, F_DUPFD_CLOEXEC}}},
               {0},
           }};

const struct filter_table publisher_filter = {
    EPERM, (const struct call_rule[]){
               {BASIC_CALLS},
               {"accept4 connect recvfrom sendto setsockopt shutdown"},
               {"mmap mprotect", 0, {{2, PROT_EXEC, 0}}},
               {"socket", 0, {{0, INT_BITS, AF_INET}, {1, INT_BITS, SOCK_STREAM | SOCK_CLOEXEC}}},
               {"socket", 0, {{0, INT_BITS, AF_INET6}, {1, INT_BITS, SOCK_STREAM | SOCK_CLOEXEC}}},
               {0},
           }};

const struct filter_table ssh_filter = {EPERM, (const struct call_rule[]){
                                                   {BASIC_CALLS},
                                                   {"accept4 recvfrom sendto time"},
                                                   {"mmap mprotect", 0, {{2, PROT_EXEC, 0}}},
                                                   {0},
                                               }};

const struct filter_table socket_relay_filter = {
    EPERM,
    (const struct call_rule[]){
        {BASIC_CALLS},
        {"accept4 connect getpeername getsockopt readlink readlinkat recvfrom sendto setsockopt shutdown"},
        {"mmap mprotect", 0, {{2, PROT_EXEC, 0}}},
        {"openat", 0, {{2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}}},
        {"socket", 0, {{0, INT_BITS, AF_UNIX}, {1, INT_BITS, SOCK_STREAM | SOCK_CLOEXEC}}},
        {0},
    }};

const struct filter_table sweeper_filter = {
    0, (const struct call_rule[]){{"socket ptrace process_vm_readv process_vm_writev ioctl", EPERM}, {0}}};

/* These calls are safe in a sandbox only because of its namespaces. The reader of a copy runs without those,
 * and Landlock does not stop the calls on every kernel. */
const struct filter_table copy_reader_filter = {
    0, (const struct call_rule[]){
           {"chmod fchmodat kill lsetxattr setxattr shmat shmget socket socketpair truncate", EPERM}, {0}}};

/* Each call that takes room on a disk waits for leave. Those whose amount a filter cannot read are refused,
 * and programs fall back on write(). */
const struct filter_table meter_filter = {
    0, (const struct call_rule[]){
           {"creat fsetxattr link linkat lsetxattr mkdir mkdirat mknod mknodat pwrite64 setxattr symlink "
            "symlinkat write",
            ASK_LISTENER},
           {"open", ASK_LISTENER, {{1, O_CREAT, O_CREAT}}},
           {"openat", ASK_LISTENER, {{2, O_CREAT, O_CREAT}}},
           {"copy_file_range fallocate ftruncate io_setup openat2 pwritev pwritev2 sendfile splice truncate "
            "writev",
            ENOSYS},
           {0},
       }};
