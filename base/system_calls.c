#include "base/system_calls.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

bool system_calls_restrict(enum filter filter, struct error *error) {
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter_programs[filter]) == 0 ||
           fail(error, "cannot filter system calls: %m");
}

int system_calls_listen(enum filter filter) {
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &filter_programs[filter]);
}
