/* Notices that an image's writable layer has filled up, so that the user can be told. The kernel enforces the
 * size but keeps no count of refused writes, and a program that fails to write often removes its file. So
 * the launcher looks while a command runs, and the more often the less room is left. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct root_gauge {
    int layer; /* borrowed; -1 if there is none, or its size has no limit */
    bool is_full;
    uint64_t fillings; /* how often it has become full */
    int patience;      /* milliseconds until the next look, or -1 */
};

void root_gauge_look(struct root_gauge *gauge);
/* For a command that has just ended, and that began at `earlier_fillings`. One that succeeds on a root that
 * was full already is not told. */
bool root_gauge_was_hit(const struct root_gauge *gauge, uint64_t earlier_fillings, int exit_code);
