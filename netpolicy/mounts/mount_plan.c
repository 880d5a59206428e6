#include "netpolicy/mounts/mount_plan.h"

#include "base/file.h"
#include "certs/bundle.h"
#include "conf/model/locations.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/mounts/layout.h"
#include "netpolicy/mounts/places.h"
#include "netpolicy/mounts/project_mounts.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* From /etc this takes only files that programs need and whose format has no place for a credential. For
 * other settings, rootfs/packaged.h supplies the versions that their packages ship. */
static const char *const system_paths[] = {
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    /* Loading programs. */
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    /* The system's TLS policy. */
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/openssl.cnf",
    "/etc/crypto-policies",
    "/etc/gnutls/config",
    /* Plain data. */
    "/etc/localtime",
    "/etc/timezone",
    "/etc/os-release",
    "/etc/debian_version",
    "/etc/mime.types",
    "/etc/protocols",
    "/etc/services",
    "/etc/inputrc",
    "/etc/terminfo",
    "/etc/fonts",
    /* Parts of runtimes that Debian keeps here. */
    "/etc/java-*-openjdk/{security,logging.properties}",
    "/etc/chromium.d/{README,default-flags,dev-shm}",
    "/etc/maven/{m2.conf,logging}",
    "/etc/{matplotlibrc,manpath.config,man_db.conf,groff}",
};

static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty"};

static void add_system_path(struct arena *arena, struct mounts *mounts, const char *path,
                            enum mount_kind kind) {
    struct mount mount = {.kind = kind, .target = arena_format(arena, "%s", path), .tree = -1};
    char link[PATH_MAX];
    if (lstat(path, &mount.status) < 0)
        return;
    bool is_link = S_ISLNK(mount.status.st_mode);
    if (is_link && stat(path, &mount.status) < 0)
        return;
    mount.source = mount.target;
    /* A link into /usr is as good as a mount, and cheaper. Any other link is followed here. */
    if (is_link && realpath(path, link) && path_below("/usr", link)) {
        mount.kind = MOUNT_LINK;
        mount.source = arena_format(arena, "%s", link);
    }
    vector_push(arena, &mounts->system, mount);
}

static void add_hosts_system(struct arena *arena, struct mounts *mounts) {
    for (size_t i = 0; i < COUNT_OF(system_paths); i++) {
        glob_t found = {0};
        glob(system_paths[i], GLOB_BRACE | GLOB_NOSORT | GLOB_NOMAGIC, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc; j++)
            add_system_path(arena, mounts, found.gl_pathv[j], MOUNT_SYSTEM);
        globfree(&found);
    }
}

/* With an image, only gVisor sees the host's system, since runsc must not run with the image's files. */
static void add_system_mounts(struct arena *arena, struct mounts *mounts,
                              const struct sandbox_settings *settings) {
    if (!settings->lists[SETTING_IMAGE].count || settings->amounts[AMOUNT_RUNTIME] == RUNTIME_GVISOR)
        add_hosts_system(arena, mounts);
    add_system_path(arena, mounts, "/sys/devices/system/cpu", MOUNT_SYSTEM);
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        add_system_path(arena, mounts, devices[i], MOUNT_DEVICE);
}

static bool is_agents_home(struct arena *arena, const char *source) {
    const char *homes = location_agent_homes(arena);
    AUTO_FREE char *resolved = homes ? realpath(homes, NULL) : NULL;
    const char *below = resolved ? path_below(resolved, source) : NULL;
    return below && fnmatch("/*/*/home", below, FNM_PATHNAME) == 0;
}

/* `argument` is PATH or PATH:INSIDE. */
static bool add_user_mount(struct arena *arena, struct mounts *mounts, const char *argument,
                           enum setting_list list, struct error *error) {
    enum mount_kind kind = list == SETTING_WRITABLE ? MOUNT_WRITABLE : MOUNT_READ_ONLY;
    const char *path = place_argument_path(arena, argument);
    const char *inside = argument[strlen(path)] ? argument + strlen(path) : NULL;
    const char *suffix = strrchr(argument, ':');
    if (inside && (strcmp(suffix, ":ro") == 0 || strcmp(suffix, ":rw") == 0))
        return fail(error, "cannot mount '%s': remove the %s, since --ro or --rw says that", argument,
                    suffix);
    struct mount mount = {.kind = kind,
                          .given_path = path_absolute(arena, NULL, path),
                          .tree = -1,
                          .is_copied = list == SETTING_COPIED};
    AUTO_FREE char *source = realpath(path, NULL);
    if (!source || stat(source, &mount.status) < 0)
        return fail(error, "cannot mount '%s': %m%s", path,
                    strchr(path, ':') ? " (in PATH:INSIDE, INSIDE starts with /)" : "");
    if (!S_ISDIR(mount.status.st_mode) && !S_ISREG(mount.status.st_mode))
        return fail(error, "cannot mount '%s': it is neither a folder nor a regular file", path);
    mount.source = arena_format(arena, "%s", source);
    mount.is_home = inside && strcmp(inside + 1, mounts->home) == 0;
    mount.is_agents_home = mount.is_home && list == SETTING_WRITABLE && is_agents_home(arena, source);
    mount.target = path_tidy(arena, inside ? inside + 1 : mount.given_path, false);
    if (!mount.target && !inside)
        mount.target = mount.source;
    if (!mount.target || strcmp(mount.target, "/") == 0)
        return fail(error, "cannot mount '%s': the place inside may not be / or have a .. in it", argument);

    if (path_below(mount.target, bundle_paths[0]) || path_below(mount.target, "/etc/resolv.conf") ||
        path_below(IMAGE_OWN_FILES, mount.target))
        return fail(error,
                    "cannot mount '%s': it would cover the sandbox's own trust bundle or resolver settings",
                    argument);

    /* Outer mounts are sorted first. Two at one place keep their order, so the later covers the earlier. */
    mount_vector *sorted = &mounts->user;
    vector_push(arena, sorted, mount);
    for (size_t i = sorted->count - 1; i > 0 && strlen(sorted->items[i - 1].target) > strlen(mount.target);
         i--) {
        sorted->items[i] = sorted->items[i - 1];
        sorted->items[i - 1] = mount;
    }
    return true;
}

static bool add_home(struct arena *arena, struct mounts *mounts, const string_vector *homes,
                     struct error *error) {
    const char *path = homes->count ? homes->items[homes->count - 1] : NULL;
    return !path || (folder_make(path, 0700, error) &&
                     add_user_mount(arena, mounts, arena_format(arena, "%s:%s", path, mounts->home),
                                    SETTING_WRITABLE, error));
}

/* A linked worktree's repository lies outside it, and is mounted too. The repository must point back at the
 * worktree, since a sandbox could have rewritten the .git file to have another repository mounted. */
static bool add_repository_of_worktree(struct arena *arena, struct mounts *mounts, struct mount worktree,
                                       struct error *error) {
    const char *own = git_follow_file(arena, worktree.source, ".git");
    const char *back = own ? git_follow_file(arena, own, "gitdir") : NULL;
    if (!back || strcmp(back, path_absolute(arena, worktree.source, ".git")) != 0 ||
        path_below(worktree.source, own))
        return true;
    const char *common = path_parent(arena, path_parent(arena, own));
    if (!slice_equals(slice_of(git_follow_file(arena, own, "commondir")), slice_of(common)) ||
        !folder_has(AT_FDCWD, path_absolute(arena, common, "objects")))
        return true;
    vector_each (mount, &mounts->user)
        if (path_below(mount->source, common))
            return true;
    return add_user_mount(arena, mounts, common,
                          worktree.kind == MOUNT_WRITABLE ? SETTING_WRITABLE : SETTING_READ_ONLY, error);
}

static bool is_mounted_as(const mount_vector *mounts, const char *path, enum setting_list list) {
    vector_each (mount, mounts)
        if (strcmp(mount->target, path) == 0 && mount->is_copied == (list == SETTING_COPIED) &&
            (mount->kind == MOUNT_WRITABLE) == (list == SETTING_WRITABLE))
            return true;
    return false;
}

/* Each is checked as it was resolved, so that no link can be put in between. */
static bool add_project_mounts(struct arena *arena, struct mounts *mounts, const string_vector *items,
                               struct error *error) {
    mount_vector users = {0};
    vector_each (mount, &mounts->user)
        vector_push(arena, &users, *mount);
    vector_each (item, items) {
        enum setting_list list;
        const char *path = project_mount_parse(*item, &list);
        if (is_mounted_as(&users, path, list))
            continue;
        if (project_mount_yields(&users, path, list)) {
            vector_push(arena, &mounts->left_out, path);
            continue;
        }
        if (!add_user_mount(arena, mounts, path, list, error))
            return fail_within(error, "the project's policy");
        vector_each (mount, &mounts->user)
            if (strcmp(mount->target, path) == 0 && !project_mount_check(arena, mount, error))
                return false;
    }
    return true;
}

static bool add_user_mounts(struct arena *arena, struct mounts *mounts,
                            const struct sandbox_settings *settings, struct error *error) {
    const string_vector *lists = settings->lists;
    if (!add_home(arena, mounts, &lists[SETTING_HOME], error))
        return false;
    static const enum setting_list kinds[] = {SETTING_WRITABLE, SETTING_COPIED, SETTING_READ_ONLY};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        vector_each (argument, &lists[kinds[i]])
            if (!add_user_mount(arena, mounts, *argument, kinds[i], error))
                return false;
    if (!add_project_mounts(arena, mounts, &lists[SETTING_PROJECT_MOUNTS], error))
        return false;
    vector_each (path, &lists[SETTING_LAPSED_READ_ONLY])
        if (project_mount_only_protects(&mounts->user, *path) &&
            !add_user_mount(arena, mounts, *path, SETTING_READ_ONLY, error))
            return fail_within(error, "the project's policy");
    mount_vector named = {0};
    vector_each (mount, &mounts->user)
        vector_push(arena, &named, *mount);
    vector_each (mount, &named)
        if (!mount->is_copied && !add_repository_of_worktree(arena, mounts, *mount, error))
            return false;
    return true;
}

const char *mounts_working_directory(struct arena *arena, const struct mounts *mounts,
                                     const char *otherwise) {
    AUTO_FREE char *callers = getcwd(NULL, 0);
    const char *chosen = otherwise;
    size_t closest = SIZE_MAX;
    vector_each (mount, &mounts->user) {
        const char *rest = callers ? path_below(mount->source, callers) : NULL;
        if (rest && strlen(rest) <= closest) {
            closest = strlen(rest);
            chosen = arena_format(arena, "%s%s", mount->target, rest);
        }
    }
    return chosen;
}

bool mounts_plan(struct arena *arena, struct mounts *mounts, const struct sandbox_settings *settings,
                 struct error *error) {
    add_system_mounts(arena, mounts, settings);
    mounts->home = settings->lists[SETTING_IMAGE].count ? IMAGE_HOME : SANDBOX_HOME;
    if (!add_user_mounts(arena, mounts, settings, error))
        return false;
    vector_each (mount, &mounts->system)
        vector_push(arena, &mounts->planned, *mount);
    vector_each (mount, &mounts->user)
        vector_push(arena, &mounts->planned, *mount);
    return true;
}
