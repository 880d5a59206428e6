#include "netpolicy/limits/hierarchy.h"

#include "base/capture.h"
#include "base/file.h"
#include "base/process.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define TOP "/sys/fs/cgroup"
#define OWN_LEAF "/launcher"

enum {
    SYSTEMD_PATIENCE_MS = 5 * SECONDS,
    SYSTEMD_RETRY_MS = 2,
};

bool hierarchy_is_unified(void) {
    struct statfs status;
    return statfs(TOP, &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC;
}

const char *hierarchy_own_group(struct arena *arena, const char *controller) {
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored;
    file_read("/proc/self/cgroup", 1 << 20, &text, &ignored);
    for (struct slice rest = buffer_slice(&text); rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        slice_take_until(&line, ':');
        struct slice names = slice_take_until(&line, ':');
        do {
            if (slice_equals(slice_take_until(&names, ','), slice_of(controller)))
                return path_tidy(
                    arena, arena_format(arena, TOP "/%s%.*s", controller ? controller : "", SLICE_ARGS(line)),
                    false);
        } while (names.length);
    }
    return NULL;
}

bool group_write(const char *group, const char *file, const char *text) {
    AUTO_FREE char *path = memory_format("%s/%s", group, file);
    AUTO_CLOSE int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    return descriptor >= 0 && descriptor_write(descriptor, slice_of(text));
}

/* A group that holds processes can give no controllers to its children, so its processes move to a leaf. That
 * is ours to do only if they are this one and its children. */
static bool move_aside(struct arena *arena, const char *group) {
    AUTO_BUFFER struct buffer members = {0};
    AUTO_BUFFER struct buffer ours = {0};
    struct error ignored;
    buffer_append_format(&ours, " %d ", getpid());
    file_read(arena_format(arena, "/proc/self/task/%d/children", getpid()), 4096, &ours, &ignored);
    for (struct slice rest = slice_of(arena_format(arena, "%s", buffer_string(&ours))), child;
         (child = slice_take_word(&rest, " ")).length;)
        file_read(arena_format(arena, "/proc/%.*s/task/%.*s/children", SLICE_ARGS(child), SLICE_ARGS(child)),
                  4096, &ours, &ignored);
    if (!file_read(path_absolute(arena, group, "cgroup.procs"), 4096, &members, &ignored))
        return false;
    string_vector pids = {0};
    for (struct slice rest = buffer_slice(&members), pid; (pid = slice_take_word(&rest, "\n")).length;) {
        vector_push(arena, &pids, arena_format(arena, " %.*s ", SLICE_ARGS(pid)));
        if (!strstr(buffer_string(&ours), pids.items[pids.count - 1]))
            return false;
    }
    const char *leaf = arena_format(arena, "%s" OWN_LEAF, group);
    bool is_moved = mkdir(leaf, 0755) == 0 || errno == EEXIST;
    vector_each (pid, &pids)
        is_moved = is_moved && (group_write(leaf, "cgroup.procs", *pid) || errno == ESRCH);
    return is_moved;
}

static bool enter_new_scope(struct arena *arena, const char *id) {
    const char *unit = arena_format(arena, "netpolicy-%s.scope", id);
    const char *arguments[] = {"/usr/bin/busctl",
                               privilege_is_root() ? "--system" : "--user",
                               "call",
                               "org.freedesktop.systemd1",
                               "/org/freedesktop/systemd1",
                               "org.freedesktop.systemd1.Manager",
                               "StartTransientUnit",
                               "ssa(sv)a(sa(sv))",
                               unit,
                               "fail",
                               "3",
                               "PIDs",
                               "au",
                               "1",
                               arena_format(arena, "%d", getpid()),
                               "Delegate",
                               "b",
                               "true",
                               "CollectMode",
                               "s",
                               "inactive-or-failed",
                               "0",
                               NULL};
    AUTO_BUFFER struct buffer answer = {0};
    struct capture call;
    struct error ignored;
    if (!capture_start(&call, arguments, "/", &ignored) ||
        !capture_finish(&call, SYSTEMD_PATIENCE_MS, 4096, &answer, &ignored))
        return false;
    for (uint64_t deadline = clock_now() + SYSTEMD_PATIENCE_MS; clock_now() < deadline;
         poll(NULL, 0, SYSTEMD_RETRY_MS))
        if (slice_ends_with(slice_of(hierarchy_own_group(arena, NULL)), slice_of(unit)))
            return true;
    return false;
}

/* Under systemd, a group that it has not handed over is its own to manage, even for root. */
static bool is_ours_to_manage(const char *group) {
    char value[2];
    return access("/run/systemd/system", F_OK) < 0 ||
           getxattr(group, "user.delegate", value, sizeof value) > 0;
}

static bool enable(struct arena *arena, const char *group, const char *controllers, bool may_move) {
    AUTO_BUFFER struct buffer type = {0};
    struct error ignored;
    bool is_top = !file_read(path_absolute(arena, group, "cgroup.type"), 64, &type, &ignored);
    return (is_top || (may_move && move_aside(arena, group))) &&
           group_write(group, "cgroup.subtree_control", controllers);
}

const char *hierarchy_delegated_group(struct arena *arena, const char *id, const char *controllers,
                                      bool may_move) {
    const char *own = hierarchy_own_group(arena, NULL);
    if (own && is_ours_to_manage(own) && enable(arena, own, controllers, may_move))
        return own;
    if (!may_move || !enter_new_scope(arena, id))
        return NULL;
    own = hierarchy_own_group(arena, NULL);
    return enable(arena, own, controllers, true) ? own : NULL;
}
