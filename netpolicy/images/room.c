#include "netpolicy/images/room.h"

#include "base/units.h"
#include "base/walk.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#define LIMIT_VARIABLE "NETPOLICY_MAX_IMAGE_SIZE"

enum {
    FILE_LIMIT = 2 * 1000 * 1000,
    BYTES_FOR_A_FILE = 4096,
    RESERVED_SHARE = 20, /* a twentieth of the disk stays free, up to these two amounts */
    RESERVED_BYTES = 1 << 30,
    RESERVED_FILES = 100 * 1000,
};

static const uint64_t DEFAULT_SIZE_LIMIT = 32ULL << 30;

static uint64_t beyond_reserve(uint64_t available, uint64_t total, uint64_t most_reserved) {
    uint64_t reserve = MIN(total / RESERVED_SHARE, most_reserved);
    return !total ? UINT64_MAX : available - MIN(available, reserve); /* some file systems give no totals */
}

bool room_measure(const char *folder, struct room *room, struct error *error) {
    struct statvfs disk;
    if (statvfs(folder, &disk) < 0)
        return fail(error, "cannot measure the disk of %s: %m", folder);
    *room = (struct room){
        .size_limit = DEFAULT_SIZE_LIMIT,
        .free_bytes =
            beyond_reserve(disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize, RESERVED_BYTES),
        .free_files = beyond_reserve(disk.f_favail, disk.f_files, RESERVED_FILES),
    };
    const char *limit = getenv(LIMIT_VARIABLE);
    return !limit || slice_to_bytes(slice_of(limit), &room->size_limit) ||
           fail(error, LIMIT_VARIABLE " must be a size such as 64GiB, not '%s'", limit);
}

bool room_check(const struct room *room, struct error *error) {
    if (room->bytes > room->size_limit)
        return fail(error, "it is larger than the limit of %s, which " LIMIT_VARIABLE " sets",
                    units_format_size(room->size_limit).text);
    if (room->files > FILE_LIMIT)
        return fail(error, "it has more than %d files", FILE_LIMIT);
    return (room->bytes <= room->free_bytes && room->files <= room->free_files) ||
           fail(error, "the disk is too full for it; `netpolicy images prune` may make room");
}

static void charge(struct room *room, const struct seccomp_data *call) {
    switch (call->nr) {
    case SYS_write:
    case SYS_pwrite64:
        room->bytes += MIN(call->args[2], INT32_MAX); /* the kernel writes no more in one call */
        break;
    case SYS_setxattr:
    case SYS_lsetxattr:
    case SYS_fsetxattr:
        room->bytes += MIN(call->args[3], INT32_MAX) + BYTES_FOR_A_FILE;
        break;
    default:
        room->bytes += BYTES_FOR_A_FILE;
        room->files++;
    }
}

bool room_meter_call(struct room *room, int listener, struct error *error) {
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return true; /* a signal has interrupted the call */
    struct room after = *room;
    charge(&after, &call.data);
    if (!room_check(&after, error))
        return false;
    struct seccomp_notif_resp answer = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer) == 0)
        *room = after;
    return true;
}

static void count_entries(struct folder *folder, void *context) {
    struct room *room = context;
    struct stat status;
    room->files += folder->entries.count;
    vector_each (entry, &folder->entries)
        if (fstatat(folder->descriptor, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            room->bytes += (uint64_t)status.st_size;
}

void room_count(struct room *room, int parent, const char *name) {
    room->bytes = room->files = 0;
    folder_walk(parent, name, count_entries, room);
}
