#include "netpolicy/limits/hierarchy.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"
#include "netpolicy/limits/systemd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/vfs.h>
#include <unistd.h>

#define TOP "/sys/fs/cgroup"
#define OWN_LEAF "/netpolicy.launcher"

enum {
    MOVE_TRIES = 3,
    LIST_SIZE_LIMIT = 4096,
    SCOPE_PATIENCE_MS = 5 * SECONDS,
    SCOPE_RETRY_MS = 2,
    ENDING_PATIENCE_MS = 1 * SECONDS,
};

bool hierarchy_is_unified(void) {
    struct statfs status;
    return statfs(TOP, &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC;
}

static const char *current_group(struct arena *arena, const char *controller) {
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

static bool is_own_leaf(const char *group) {
    return slice_ends_with(slice_of(group), SLICE(OWN_LEAF));
}

const char *hierarchy_own_group(struct arena *arena, const char *controller) {
    const char *group = current_group(arena, controller);
    return is_own_leaf(group) ? path_parent(arena, group) : group;
}

bool group_write(const char *group, const char *file, const char *text) {
    AUTO_FREE char *path = memory_format("%s/%s", group, file);
    AUTO_CLOSE int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    return descriptor >= 0 && descriptor_write(descriptor, slice_of(text));
}

static string_vector read_pids(struct arena *arena, const char *path) {
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored; /* a file that is gone lists no process */
    string_vector pids = {0};
    file_read(path, LIST_SIZE_LIMIT, &text, &ignored);
    for (struct slice rest = buffer_slice(&text), pid; (pid = slice_take_word(&rest, " \n")).length;)
        vector_push(arena, &pids, arena_format(arena, "%.*s", SLICE_ARGS(pid)));
    return pids;
}

static string_vector members_of(struct arena *arena, const char *group) {
    return read_pids(arena, path_absolute(arena, group, "cgroup.procs"));
}

static bool is_or_descends_from(struct arena *arena, const char *pid, const char *ancestor) {
    if (strcmp(pid, ancestor) == 0)
        return true;
    string_vector children =
        read_pids(arena, arena_format(arena, "/proc/%s/task/%s/children", ancestor, ancestor));
    vector_each (child, &children)
        if (is_or_descends_from(arena, pid, *child))
            return true;
    return false;
}

static pid_t first_process_of_ours;

/* The pid is noted at the program's start, since `verify` runs its launcher in a child process. */
__attribute__((constructor)) static void note_first_process(void) {
    first_process_of_ours = getpid();
}

static bool holds_only_ours(struct arena *arena, const char *group) {
    const char *first = arena_format(arena, "%d", first_process_of_ours);
    string_vector members = members_of(arena, group);
    vector_each (pid, &members)
        if (!is_or_descends_from(arena, *pid, first))
            return false;
    return members.count > 0;
}

static void move_members(struct arena *arena, const char *from, const char *to) {
    string_vector members = members_of(arena, from);
    vector_each (pid, &members)
        group_write(to, "cgroup.procs", *pid); /* if a process stays, the caller's next step fails */
}

static bool move_aside_and_enable(struct arena *arena, const char *group, const char *controllers) {
    const char *leaf = arena_format(arena, "%s" OWN_LEAF, group);
    if (mkdir(leaf, 0755) < 0 && errno != EEXIST)
        return false;
    for (int tries = 0; tries < MOVE_TRIES; tries++) { /* the proxy may be starting its worker meanwhile */
        move_members(arena, group, leaf);
        if (group_write(group, "cgroup.subtree_control", controllers))
            return true;
    }
    hierarchy_move_back();
    return false;
}

/* Under systemd, a group that was not delegated is systemd's to manage, even for root. Except at the top, a
 * group that holds processes can give no controllers to its children, so the processes move to a leaf. */
static bool enable_in_own(struct arena *arena, const char *group, const char *controllers) {
    if (access(path_absolute(arena, group, "cgroup.type"), F_OK) < 0)
        return !systemd_is_running() && group_write(group, "cgroup.subtree_control", controllers);
    return access(group, W_OK) == 0 && holds_only_ours(arena, group) &&
           (!systemd_is_running() || systemd_has_delegated(arena, group)) &&
           move_aside_and_enable(arena, group, controllers);
}

static const char *enter_new_scope(struct arena *arena, const char *id) {
    const char *unit = arena_format(arena, GROUP_PREFIX "%s.scope", id);
    if (!systemd_is_running() || !systemd_start_scope(arena, unit))
        return NULL;
    for (uint64_t deadline = clock_now() + SCOPE_PATIENCE_MS; clock_now() < deadline;
         poll(NULL, 0, SCOPE_RETRY_MS)) {
        const char *own = current_group(arena, NULL);
        if (slice_ends_with(slice_of(own), slice_of(unit)))
            return own;
    }
    return NULL;
}

const char *hierarchy_delegated_group(struct arena *arena, const char *id, const char *controllers,
                                      bool may_start_scope) {
    const char *own = hierarchy_own_group(arena, NULL);
    if (own && enable_in_own(arena, own, controllers))
        return own;
    own = may_start_scope ? enter_new_scope(arena, id) : NULL;
    return own && move_aside_and_enable(arena, own, controllers) ? own : NULL;
}

static bool has_sandboxes(struct arena *arena, const char *group) {
    entry_vector entries = {0};
    folder_read_path(arena, group, &entries); /* a group that is gone has none */
    vector_each (entry, &entries)
        if (strncmp(entry->name, GROUP_PREFIX, strlen(GROUP_PREFIX)) == 0)
            return true;
    return false;
}

void hierarchy_move_back(void) {
    AUTO_ARENA struct arena arena = {0};
    const char *leaf = current_group(&arena, NULL);
    const char *group = is_own_leaf(leaf) ? path_parent(&arena, leaf) : NULL;
    if (!group || has_sandboxes(&arena, group) ||
        !group_write(group, "cgroup.subtree_control", "-memory -pids -cpu"))
        return;
    /* A process that is ending, as the private proxy is, cannot be moved, and holds the leaf until it is
     * gone. */
    uint64_t deadline = clock_now() + ENDING_PATIENCE_MS;
    do
        move_members(&arena, leaf, group);
    while (rmdir(leaf) < 0 && errno == EBUSY && clock_now() < deadline && poll(NULL, 0, 1) == 0);
}
