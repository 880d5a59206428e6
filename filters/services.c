/* What our own long-lived processes may ask of the kernel. */
#include "filters/filters.h"

#include <errno.h>
#include <sys/socket.h>

const struct filter_table holder_filter = {
    EPERM, (const struct call_rule[]){
               {"accept4 brk capset clock_gettime close connect exit_group getrandom madvise mmap mprotect "
                "munmap poll "
                "ppoll recvmsg restart_syscall sendmsg setsockopt"},
               {"socket", 0, {{0, INT_BITS, AF_UNIX}, {1, INT_BITS, SOCK_SEQPACKET | SOCK_CLOEXEC}}},
               {0},
           }};
