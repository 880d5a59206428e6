#include "proxy/keeper/open_counts.h"

#include "base/system.h"
#include "proxy/common/worker_protocol.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static bool set_lock(int file, unsigned lane, short type) {
    return fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = type, .l_start = lane, .l_len = 1}) == 0;
}

static void clear_lane(int file, unsigned lane) {
    fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)(lane * sizeof(struct quota_lane)),
              sizeof(struct quota_lane));
}

static bool claim_lane(int file, unsigned lane) {
    if (!set_lock(file, lane, F_WRLCK))
        return false;
    clear_lane(file, lane);
    return true;
}

struct open_counts open_counts_join(int inherited) {
    /* The file is opened anew, since all copies of one descriptor would share their locks. */
    AUTO_FREE char *path = memory_format("/proc/self/fd/%d", inherited);
    AUTO_CLOSE int old = inherited < 0 ? -1 : open(path, O_RDWR | O_CLOEXEC);
    for (unsigned lane = 0; old >= 0 && lane < QUOTA_LANE_COUNT; lane++)
        if (claim_lane(old, lane))
            return (struct open_counts){.file = descriptor_take(&old), .lane = lane};
    AUTO_CLOSE int file = memfd_create("credproxy-counts", MFD_CLOEXEC);
    bool is_made = file >= 0 && ftruncate(file, QUOTA_LANE_COUNT * sizeof(struct quota_lane)) == 0 &&
                   claim_lane(file, 0);
    return (struct open_counts){.file = is_made ? descriptor_take(&file) : -1};
}

void open_counts_clear(const struct open_counts *counts) {
    if (counts->file >= 0)
        clear_lane(counts->file, counts->lane);
}

void open_counts_clear_abandoned(const struct open_counts *counts) {
    for (unsigned lane = 0; counts->file >= 0 && lane < QUOTA_LANE_COUNT; lane++)
        if (lane != counts->lane && claim_lane(counts->file, lane))
            set_lock(counts->file, lane, F_UNLCK);
}
