/* A sandbox's control groups, of version 1 or 2, always below the launcher's own. */
#pragma once

#include "conf/model/sandbox_settings.h"

enum controller {
    CONTROLLER_MEMORY,
    CONTROLLER_PIDS,
    CONTROLLER_CPU,
    CONTROLLER_COUNT,
};

/* A zeroed struct limits nothing. */
struct cgroup {
    int version;
    struct group {
        const char *path; /* NULL if this controller is not in use; in version 2, the same for all */
        int lock;
        int tasks; /* version 1 */
    } groups[CONTROLLER_COUNT];
};

struct cgroup_usage {
    uint64_t memory_peak; /* 0 if unknown */
    uint64_t memory_kills;
    uint64_t refused_forks;
};

/* This fails only if a limit that was asked for needs a cgroup, and none can be made. `extra_pids` raises the
 * limit on processes to make room for our own. */
bool cgroup_make(struct cgroup *cgroup, struct arena *arena, const char *id,
                 const struct sandbox_settings *settings, unsigned extra_pids, struct error *error);
int cgroup_for_fork(const struct cgroup *cgroup); /* see namespaces_fork() */
/* The sandbox's first process calls this. */
bool cgroup_join(const struct cgroup *cgroup, struct error *error);
struct cgroup_usage cgroup_read_usage(const struct cgroup *cgroup);
void cgroup_remove(struct cgroup *cgroup);
/* Removes the groups of launchers that were killed. It looks at `most` of our group's entries, each time from
 * another one on. */
void cgroup_remove_abandoned(size_t most);
