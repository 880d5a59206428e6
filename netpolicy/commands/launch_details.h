/* What `netpolicy list` shows of a running sandbox besides its registration.
 *
 * The launcher's /proc entry hides its folder, since the process is not dumpable, and its command line there
 * includes the flags. So it keeps these details in a System V shared memory segment. They never reach a disk,
 * can be read while the launcher is stopped, and end with it. Only its user and root can read them, and a
 * sandbox cannot see them from its own IPC namespace. */
#pragma once

#include "base/registry.h"
#include "base/table.h"

struct launch_details {
    uint64_t age_seconds;
    const char *folder; /* the launcher's working directory; NULL if that had been deleted */
    string_vector command;
};

/* Lasts until this process ends. A failure, such as a lack of segments, only leaves `list` without the
 * details. */
void launch_details_publish(const char *id, char *const *command);

/* Reads all that the caller may. The details live in the arena, and the caller frees the table. */
struct table launch_details_read_all(struct arena *arena);
/* NULL if the launcher published none, as those of earlier releases do not. */
const struct launch_details *launch_details_find(const struct table *all, const struct registration *sandbox);
