#include "base/system_calls.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SET_FLAGS SECCOMP_IOW(4, __u64) /* these two came with Linux 6.6 */
#define WAKE_ON_THIS_CPU 1

bool system_calls_restrict(enum filter filter, struct error *error) {
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter_programs[filter]) == 0 ||
           fail(error, "cannot filter system calls: %m");
}

int system_calls_listen(enum filter filter) {
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &filter_programs[filter]);
}

void system_calls_prepare_listener(int listener) {
    ioctl(listener, SET_FLAGS, WAKE_ON_THIS_CPU);
}
