#include "netpolicy/limits/visible.h"

#include "netpolicy/limits/limits.h"

#include <sched.h>

#define VISIBLE_CGROUPS "/sys/fs/cgroup"

static bool add_group(struct arena *arena, struct mounts *mounts, const struct group *group,
                      const char *target, struct error *error) {
    struct mount mount = {.kind = MOUNT_SYSTEM, .source = group->path, .target = target, .tree = -1};
    if (fchmod(group->lock, 0755) < 0 || fstat(group->lock, &mount.status) < 0) /* whatever the umask was */
        return fail(error, "cannot show the cgroup %s: %m", group->path);
    vector_push(arena, &mounts->system, mount);
    return true;
}

/* Only the sandbox's own groups are mounted, since the launcher's would show other sandboxes. */
bool visible_add_cgroups(struct arena *arena, struct mounts *mounts, const struct cgroup *cgroup,
                         const struct sandbox_settings *settings, struct error *error) {
    const struct group *memory = &cgroup->groups[CONTROLLER_MEMORY];
    const struct group *cpu = &cgroup->groups[CONTROLLER_CPU];
    bool has_memory = limits_was_asked(settings, AMOUNT_MEMORY);
    bool has_cpu = limits_was_asked(settings, AMOUNT_CPUS);
    if (cgroup->version == 2)
        return (!has_memory && !has_cpu) ||
               add_group(arena, mounts, has_memory ? memory : cpu, VISIBLE_CGROUPS, error);
    return (!has_memory || add_group(arena, mounts, memory, VISIBLE_CGROUPS "/memory", error)) &&
           (!has_cpu || add_group(arena, mounts, cpu, VISIBLE_CGROUPS "/cpu", error));
}

uint64_t visible_processors(const struct sandbox_settings *settings) {
    uint64_t wanted = (limits_get(settings, AMOUNT_CPUS) + 999) / 1000;
    cpu_set_t processors;
    bool has_no_more = wanted && sched_getaffinity(0, sizeof processors, &processors) == 0 &&
                       (uint64_t)CPU_COUNT(&processors) <= wanted;
    return has_no_more ? 0 : wanted;
}
