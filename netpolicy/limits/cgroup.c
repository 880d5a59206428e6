#include "netpolicy/limits/cgroup.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"
#include "netpolicy/limits/hierarchy.h"
#include "netpolicy/limits/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum {
    CPU_PERIOD_US = 100000
};

static const struct {
    const char *name;
    enum amount amount;
} controllers[CONTROLLER_COUNT] = {{"memory", AMOUNT_MEMORY}, {"pids", AMOUNT_PIDS}, {"cpu", AMOUNT_CPUS}};

static void remove_abandoned_in(struct arena *arena, int parent, size_t most) {
    entry_vector entries = folder_list(arena, parent);
    size_t first = entries.count > most ? clock_now() % entries.count : 0;
    for (size_t i = 0; i < entries.count && i < most; i++) {
        const struct entry *entry = &entries.items[(first + i) % entries.count];
        AUTO_CLOSE int group =
            strncmp(entry->name, GROUP_PREFIX, strlen(GROUP_PREFIX)) == 0 && !strchr(entry->name, '.')
                ? folder_open(parent, entry->name)
                : -1;
        if (group >= 0 && flock(group, LOCK_EX | LOCK_NB) == 0)
            unlinkat(parent, entry->name, AT_REMOVEDIR);
    }
}

void cgroup_remove_abandoned(size_t most) {
    AUTO_ARENA struct arena arena = {0};
    for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
        const char *own = hierarchy_own_group(&arena, hierarchy_is_unified() ? NULL : controllers[i].name);
        AUTO_CLOSE int parent = own ? open(own, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
        remove_abandoned_in(&arena, parent, most);
    }
    hierarchy_move_back();
}

/* Until the new group is locked, another launcher can remove it as abandoned. It is then made again. */
static bool make_group(struct group *group, struct arena *arena, const char *parent, const char *id) {
    const char *path = arena_format(arena, "%s/" GROUP_PREFIX "%s", parent, id);
    for (int tries = 0; tries < 10 && (mkdir(path, 0755) == 0 || errno == EEXIST); tries++) {
        AUTO_CLOSE int lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (flock(lock, LOCK_EX) == 0 && access(path, F_OK) == 0) {
            *group = (struct group){.path = path, .lock = descriptor_take(&lock), .tasks = -1};
            return true;
        }
    }
    return false;
}

static bool write_number(const char *group, const char *file, uint64_t number, const char *ending) {
    AUTO_FREE char *text = memory_format("%" PRIu64 "%s", number, ending);
    return group_write(group, file, text);
}

static bool has_no_swap(void) {
    struct sysinfo machine;
    return sysinfo(&machine) == 0 && machine.totalswap == 0;
}

static bool set_limit(int version, const char *group, enum controller controller, uint64_t amount) {
    if (controller == CONTROLLER_PIDS)
        return write_number(group, "pids.max", amount < 1 << 22 ? amount : 1 << 22, "");
    if (controller == CONTROLLER_CPU) /* version 1 has the same period by default */
        return write_number(group, version == 1 ? "cpu.cfs_quota_us" : "cpu.max",
                            amount * CPU_PERIOD_US / 1000, version == 1 ? "" : " 100000");
    if (version == 2)
        return write_number(group, "memory.max", amount, "") &&
               (group_write(group, "memory.swap.max", "0") || has_no_swap());
    return write_number(group, "memory.limit_in_bytes", amount, "") &&
           (write_number(group, "memory.memsw.limit_in_bytes", amount, "") ||
            group_write(group, "memory.swappiness", "0"));
}

static void remove_group(struct group *group) {
    if (group->path) {
        rmdir(group->path);
        descriptor_close(&group->lock);
        descriptor_close(&group->tasks);
    }
    group->path = NULL;
}

static bool use_version_1(struct group *group, struct arena *arena, const char *id,
                          enum controller controller, uint64_t amount) {
    const char *own = hierarchy_own_group(arena, controllers[controller].name);
    errno = ENOENT;
    if (own && make_group(group, arena, own, id) && set_limit(1, group->path, controller, amount) &&
        (group->tasks = openat(group->lock, "tasks", O_WRONLY | O_CLOEXEC)) >= 0)
        return true;
    int problem = errno;
    remove_group(group);
    errno = problem;
    return false;
}

/* A limit on processes needs no cgroup, since a resource limit can enforce it. */
static bool is_required(const struct sandbox_settings *settings, enum controller controller) {
    return limits_was_asked(settings, controllers[controller].amount) && controller != CONTROLLER_PIDS;
}

static bool make_version_2(struct cgroup *cgroup, struct arena *arena, const char *id,
                           const struct sandbox_settings *settings, const uint64_t *amounts) {
    const char *wanted = "";
    bool was_asked = false;
    for (enum controller i = 0; i < CONTROLLER_COUNT; i++) {
        wanted = amounts[i] ? arena_format(arena, "%s+%s ", wanted, controllers[i].name) : wanted;
        was_asked |= limits_was_asked(settings, controllers[i].amount);
    }
    const char *parent = wanted[0] ? hierarchy_delegated_group(arena, id, wanted, was_asked) : NULL;
    struct group group = {0};
    bool is_made = parent && make_group(&group, arena, parent, id);
    for (enum controller i = 0; i < CONTROLLER_COUNT && is_made; i++)
        is_made = !amounts[i] || set_limit(2, group.path, i, amounts[i]);
    for (enum controller i = 0; i < CONTROLLER_COUNT && is_made; i++)
        if (amounts[i])
            cgroup->groups[i] = (struct group){
                .path = group.path, .lock = fcntl(group.lock, F_DUPFD_CLOEXEC, 0), .tasks = -1};
    if (is_made)
        close(group.lock);
    else
        remove_group(&group);
    return is_made;
}

bool cgroup_make(struct cgroup *cgroup, struct arena *arena, const char *id,
                 const struct sandbox_settings *settings, unsigned extra_pids, struct error *error) {
    uint64_t amounts[CONTROLLER_COUNT];
    for (enum controller i = 0; i < CONTROLLER_COUNT; i++)
        amounts[i] = limits_get(settings, controllers[i].amount);
    amounts[CONTROLLER_PIDS] += amounts[CONTROLLER_PIDS] ? extra_pids : 0;
    cgroup->version = hierarchy_is_unified() ? 2 : 1;
    if (cgroup->version == 2)
        make_version_2(cgroup, arena, id, settings, amounts);
    for (enum controller i = 0; i < CONTROLLER_COUNT; i++) {
        if (cgroup->version == 1 && amounts[i])
            use_version_1(&cgroup->groups[i], arena, id, i, amounts[i]);
        if (cgroup->groups[i].path || !is_required(settings, i))
            continue;
        const char *flag = amount_infos[controllers[i].amount].flag;
        if (cgroup->version == 1)
            return fail(error,
                        "--%s needs a cgroup, and none can be made in the %s hierarchy (%m); start netpolicy "
                        "as root, or in a cgroup that root has made yours with chown",
                        flag, controllers[i].name);
        return fail(error,
                    "--%s needs a cgroup with the %s controller; start netpolicy in a systemd session (root "
                    "hands a controller to users by Delegate= in user@.service), or as the only process of a "
                    "cgroup that you may write",
                    flag, controllers[i].name);
    }
    return true;
}

int cgroup_for_fork(const struct cgroup *cgroup) {
    for (size_t i = 0; i < CONTROLLER_COUNT && cgroup->version == 2; i++)
        if (cgroup->groups[i].path)
            return cgroup->groups[i].lock;
    return -1;
}

/* Writing 0 moves only the calling thread, which spares the kernel a global lock that takes milliseconds. */
bool cgroup_join(const struct cgroup *cgroup, struct error *error) {
    for (size_t i = 0; i < CONTROLLER_COUNT && cgroup->version == 1; i++)
        if (cgroup->groups[i].path && !descriptor_write(cgroup->groups[i].tasks, SLICE("0")))
            return fail(error, "cannot join the cgroup %s: %m", cgroup->groups[i].path);
    return true;
}

/* The number after `label`, which may be "". */
static uint64_t read_number(const struct group *group, const char *file, const char *label) {
    AUTO_BUFFER struct buffer text = {0};
    const char *found = group->path && folder_read_file(group->lock, file, 4096, &text)
                            ? strstr(buffer_string(&text), label)
                            : NULL;
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

struct cgroup_usage cgroup_read_usage(const struct cgroup *cgroup) {
    const struct group *memory = &cgroup->groups[CONTROLLER_MEMORY];
    return (struct cgroup_usage){
        .memory_peak =
            read_number(memory, cgroup->version == 1 ? "memory.max_usage_in_bytes" : "memory.peak", ""),
        .memory_kills =
            read_number(memory, cgroup->version == 1 ? "memory.oom_control" : "memory.events", "oom_kill "),
        .refused_forks = read_number(&cgroup->groups[CONTROLLER_PIDS], "pids.events", "max "),
    };
}

void cgroup_remove(struct cgroup *cgroup) {
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        remove_group(&cgroup->groups[i]);
    if (cgroup->version == 2)
        hierarchy_move_back();
}
