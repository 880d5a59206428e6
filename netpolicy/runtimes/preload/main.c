/* Loaded into every program in a gVisor guest. Debian 12's gVisor refuses AT_NO_AUTOMOUNT, which `ls` and
 * `stat` pass, and which means nothing there. */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *status) {
    return (int)syscall(SYS_statx, folder, path, flags & ~AT_NO_AUTOMOUNT, mask, status);
}

int fstatat(int folder, const char *path, struct stat *status, int flags) {
    return (int)syscall(SYS_newfstatat, folder, path, status, flags & ~AT_NO_AUTOMOUNT);
}

/* Its own terminals refuse TCSAFLUSH, with which password prompts and editors set their modes. The kernel's
 * structure is the start of the C library's. */
int tcsetattr(int terminal, int when, const struct termios *modes) {
    if (when < TCSANOW || when > TCSAFLUSH) {
        errno = EINVAL;
        return -1;
    }
    int status = ioctl(terminal, TCSETS + (unsigned)when, modes);
    return status < 0 && errno == ENOTTY && when == TCSAFLUSH ? ioctl(terminal, TCSETSW, modes) : status;
}
