#include "netpolicy/images/jail.h"

#include "base/file.h"
#include "base/system_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BUILDING_SITE "/dev" /* any folder would do, since the trees are cloned before it is covered */
#define BASE_PLACE "/.base-%zu"
#define OVERLAY_WORK JAIL_OUTPUT "/work"

enum {
    READ_ONLY = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
    WRITABLE = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC,
    DEVICE = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID,
    CPU_LIMIT_SECONDS = 3600,
};

struct view {
    const char *outside;
    const char *inside;
    uint64_t attributes;
    bool is_optional;
    int tree;
};

struct jail jail_with_ids(const struct image_ids *ids, enum jail_power power) {
    struct jail jail = {.power = power};
    size_t count = ids_pairs(ids, jail.pairs);
    jail.pair_count = power == JAIL_NO_POWER ? 1 : count;
    return jail;
}

static bool clone_tree(struct view *view, struct error *error) {
    view->tree = -1;
    if (!view->outside)
        return true;
    view->tree = open_tree(AT_FDCWD, view->outside, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    if (view->tree < 0 && view->is_optional && errno == ENOENT)
        return true;
    struct mount_attr wanted = {.attr_set = view->attributes};
    return (view->tree >= 0 &&
            mount_setattr(view->tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &wanted, sizeof wanted) == 0) ||
           fail(error, "cannot open %s: %m", view->outside);
}

static bool attach(const struct view *view, struct error *error) {
    AUTO_FREE char *place = memory_format(BUILDING_SITE "%s", view->inside ? view->inside : view->outside);
    struct stat status;
    if (fstat(view->tree, &status) < 0 || !folder_make_parent(place, 0755, error))
        return fail(error, "cannot make a place for %s: %m", view->outside);
    /* The place may be there already. If it is not and this fails, the move says so. */
    (void)(S_ISDIR(status.st_mode) ? mkdir(place, 0755) : mknod(place, S_IFREG, 0));
    return move_mount(view->tree, "", AT_FDCWD, place, MOVE_MOUNT_F_EMPTY_PATH) == 0 ||
           fail(error, "cannot mount %s: %m", view->outside);
}

static bool mount_overlay(size_t base_count, struct error *error) {
    AUTO_BUFFER struct buffer options = {0};
    buffer_append(&options,
                  SLICE("userxattr,upperdir=" JAIL_OUTPUT_ROOT ",workdir=" OVERLAY_WORK ",lowerdir="));
    for (size_t i = 0; i < base_count; i++)
        buffer_append_format(&options, "%s" BASE_PLACE, i ? ":" : "", i);
    return (mkdir(JAIL_OUTPUT_ROOT, 0755) == 0 && mkdir(OVERLAY_WORK, 0700) == 0 &&
            mkdir(JAIL_OVERLAY, 0755) == 0 &&
            mount("overlay", JAIL_OVERLAY, "overlay", MS_NOSUID | MS_NODEV | MS_NOEXEC,
                  buffer_string(&options)) == 0) ||
           fail(error, "cannot mount an overlay: %m");
}

static bool build_root(const struct jail *jail, const char *program, bool is_started_by_root,
                       struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    const char *own_libraries =
        arena_format(&arena, "%s/lib", path_parent(&arena, path_parent(&arena, program)));
    const struct view fixed[] = {
        {"/usr", NULL, READ_ONLY},
        {"/lib", NULL, READ_ONLY, true},
        {"/lib64", NULL, READ_ONLY, true},
        {"/etc/ld.so.cache", NULL, READ_ONLY, true},
        {"/dev/null", NULL, DEVICE},
        {own_libraries, NULL, READ_ONLY, true},
        {program, NULL, READ_ONLY},
        {jail->signature_policy, "/etc/containers/policy.json", READ_ONLY, true},
        {jail->source, NULL, READ_ONLY},
        {jail->input, JAIL_INPUT, READ_ONLY},
        {jail->output, JAIL_OUTPUT, WRITABLE},
    };
    VECTOR(struct view) views = {0};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        vector_push(&arena, &views, fixed[i]);
    for (size_t i = 0; i < jail->base.count; i++)
        vector_push(&arena, &views,
                    ((struct view){jail->base.items[i], arena_format(&arena, BASE_PLACE, i), READ_ONLY}));
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail(error, "cannot make the mounts private: %m");
    /* Root's child can reach root's folders only until it takes its new id. */
    vector_each (view, &views)
        if (!clone_tree(view, error))
            return false;
    if (is_started_by_root && !privilege_become(0, error))
        return false;
    if (mount("jail", BUILDING_SITE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0)
        return fail(error, "cannot make a root: %m");
    vector_each (view, &views)
        if (view->tree >= 0 && !attach(view, error))
            return false;
    if (chdir(BUILDING_SITE) < 0 || mkdir("proc", 0755) < 0 ||
        mount("proc", "proc", "proc", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, "subset=pid") < 0)
        return fail(error, "cannot mount /proc: %m (a container may be covering parts of it)");
    if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
        return fail(error, "cannot enter the new root: %m");
    return (!jail->base.count || mount_overlay(jail->base.count, error)) &&
           (mount_setattr(AT_FDCWD, "/", 0, &(struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY},
                          sizeof(struct mount_attr)) == 0 ||
            fail(error, "cannot make the new root read-only: %m"));
}

/* The exec gives user 0 exactly the capabilities that are left in the bounding set. */
static bool keep_only(enum jail_power power, struct error *error) {
    static const uint64_t kept[] = {
        [JAIL_READS_ALL_FILES] = 1 << CAP_DAC_READ_SEARCH,
        [JAIL_OWNS_ALL_FILES] =
            1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_FOWNER | 1 << CAP_FSETID | 1ULL << CAP_SETFCAP,
    };
    for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
        if (!(kept[power] >> capability & 1) && prctl(PR_CAPBSET_DROP, capability) < 0)
            return fail(error, "cannot drop capabilities: %m");
    return (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            privilege_set_effective(kept[power], kept[power])) ||
           fail(error, "cannot drop capabilities: %m");
}

bool jail_enter(const struct jail *jail, const char *program, bool is_started_by_root, struct error *error) {
    process_lower_limit(RLIMIT_CPU, CPU_LIMIT_SECONDS);
#ifndef __SANITIZE_ADDRESS__ /* the sanitizer's shadow memory is past any limit */
    process_lower_limit(RLIMIT_DATA, 4ULL << 30);
#endif
    return build_root(jail, program, is_started_by_root, error) && keep_only(jail->power, error) &&
           system_calls_restrict(FILTER_SANDBOX, error) &&
           system_calls_restrict(FILTER_SANDBOX_ARGUMENTS, error);
}
