#include "netpolicy/host/stamps.h"

#include <fcntl.h>
#include <sys/stat.h>

/* The identity includes the time of birth, since inode numbers are reused. It leaves out the device number,
 * which can change with a reboot. */
const char *stamp_take(struct arena *arena, int folder, const char *name, enum stamp_depth depth) {
    struct statx status = {0};
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) <
        0)
        return "";
    const char *identity = arena_format(arena, "%llu:%lld.%u", status.stx_ino, status.stx_btime.tv_sec,
                                        status.stx_btime.tv_nsec);
    struct statx_timestamp time = depth == STAMP_CHANGED ? status.stx_ctime : status.stx_mtime;
    return depth == STAMP_IDENTITY
               ? identity
               : arena_format(arena, "%s:%llu:%lld.%u", identity, status.stx_size, time.tv_sec, time.tv_nsec);
}
