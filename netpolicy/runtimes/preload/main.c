/* Loaded into every program in a gVisor guest. Debian 12's gVisor refuses AT_NO_AUTOMOUNT, which `ls` and
 * `stat` pass, and which means nothing there. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *status) {
    return (int)syscall(SYS_statx, folder, path, flags & ~AT_NO_AUTOMOUNT, mask, status);
}

int fstatat(int folder, const char *path, struct stat *status, int flags) {
    return (int)syscall(SYS_newfstatat, folder, path, status, flags & ~AT_NO_AUTOMOUNT);
}
