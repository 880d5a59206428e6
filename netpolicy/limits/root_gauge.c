#include "netpolicy/limits/root_gauge.h"

#include <sys/param.h>
#include <sys/statvfs.h>

enum {
    FULL_FRACTION = 32,
    MOST_BYTES_PER_MS = 4 << 20,
    SHORTEST_PATIENCE_MS = 10,
    LONGEST_PATIENCE_MS = 1000,
};

void root_gauge_look(struct root_gauge *gauge) {
    struct statvfs room;
    gauge->patience = -1;
    if (gauge->layer < 0 || fstatvfs(gauge->layer, &room) < 0)
        return;
    bool is_full =
        room.f_bfree <= room.f_blocks / FULL_FRACTION || room.f_ffree <= room.f_files / FULL_FRACTION;
    gauge->fillings += is_full && !gauge->is_full;
    gauge->is_full = is_full;
    uint64_t ms_to_fill = room.f_bfree * room.f_frsize / MOST_BYTES_PER_MS;
    gauge->patience = (int)MIN(MAX(ms_to_fill, SHORTEST_PATIENCE_MS), LONGEST_PATIENCE_MS);
}

bool root_gauge_was_hit(const struct root_gauge *gauge, uint64_t earlier_fillings, int exit_code) {
    return gauge->fillings != earlier_fillings || (exit_code && gauge->is_full);
}
