/* Decides what of the host the sandbox sees. */
#include "base/file.h"
#include "certs/bundle.h"
#include "netpolicy/sandbox/exposure.h"
#include "netpolicy/sandbox/plan.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* Of /etc, only what programs need and what never holds a credential: not pip.conf, npmrc or gitconfig. */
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
    "/etc/gnutls",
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
    "/etc/{java-*-openjdk,python3*,perl,chromium.d}",
};

static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                      "/dev/random", "/dev/urandom", "/dev/tty"};

static void add_system_path(struct plan *plan, const char *path, enum mount_kind kind) {
    struct mount mount = {kind, .target = arena_format(plan->arena, "%s", path), .tree = -1};
    char link[PATH_MAX];
    if (stat(path, &mount.status) < 0)
        return;
    mount.source = mount.target;
    /* A link into /usr is as good as a mount, and cheaper. Any other link is followed here. */
    if (readlink(path, link, sizeof link) > 0 && realpath(path, link) && path_below("/usr", link)) {
        mount.kind = MOUNT_LINK;
        mount.source = arena_format(plan->arena, "%s", link);
    }
    vector_push(plan->arena, &plan->system_mounts, mount);
}

static bool add_system_mounts(struct plan *plan, struct error *error) {
    for (size_t i = 0; i < COUNT_OF(system_paths); i++) {
        glob_t found = {0};
        glob(system_paths[i], GLOB_BRACE | GLOB_NOSORT, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc; j++)
            add_system_path(plan, found.gl_pathv[j], MOUNT_SYSTEM);
        globfree(&found);
    }
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        add_system_path(plan, devices[i], MOUNT_DEVICE);

    /* Init runs from a read-only mount, so that /proc gives no way to overwrite this program. */
    struct mount init = {MOUNT_SYSTEM, plan->programs.launcher, SANDBOX_INIT, .tree = -1};
    if (stat(init.source, &init.status) < 0)
        return fail(error, "cannot read %s: %m", init.source);
    vector_push(plan->arena, &plan->system_mounts, init);
    return true;
}

/* Without "." and empty segments. NULL if it has "..", which only the file system can resolve. */
static const char *tidy(struct arena *arena, const char *absolute) {
    AUTO_BUFFER struct buffer result = {0};
    for (struct slice rest = slice_of(absolute); rest.length;) {
        struct slice name = slice_take_until(&rest, '/');
        if (slice_equals(name, SLICE("..")))
            return NULL;
        if (name.length && !slice_equals(name, SLICE(".")))
            buffer_append_format(&result, "/%.*s", SLICE_ARGS(name));
    }
    return arena_format(arena, "%s", buffer_length(&result) ? buffer_string(&result) : "/");
}

static bool add_user_mount(struct plan *plan, const char *wish, enum mount_kind kind, struct error *error) {
    const char *inside = strstr(wish, ":/");
    const char *path = arena_copy(plan->arena, wish, inside ? (size_t)(inside - wish) : strlen(wish));
    const char *suffix = strrchr(wish, ':');
    if (inside && (strcmp(suffix, ":ro") == 0 || strcmp(suffix, ":rw") == 0))
        return fail(error, "cannot mount '%s': remove the %s, since --ro or --rw says that", wish, suffix);
    struct mount mount = {kind, .given_path = path_absolute(plan->arena, NULL, path), .tree = -1};
    AUTO_FREE char *source = realpath(path, NULL);
    if (!source || stat(source, &mount.status) < 0)
        return fail(error, "cannot mount '%s': %m%s", path,
                    strchr(path, ':') ? " (in PATH:INSIDE, INSIDE starts with /)" : "");
    if (!S_ISDIR(mount.status.st_mode) && !S_ISREG(mount.status.st_mode))
        return fail(error, "cannot mount '%s': it is neither a folder nor a regular file", path);
    mount.source = arena_format(plan->arena, "%s", source);
    mount.target = tidy(plan->arena, inside ? inside + 1 : mount.given_path);
    if (!mount.target && !inside)
        mount.target = mount.source;
    if (!mount.target || strcmp(mount.target, "/") == 0)
        return fail(error, "cannot mount '%s': the place inside may not be / or have a .. in it", wish);

    if (path_below(mount.target, bundle_paths[0]) || path_below(mount.target, "/etc/resolv.conf"))
        return fail(error,
                    "cannot mount '%s': it would cover the sandbox's own trust bundle or resolver settings",
                    wish);

    /* Outer ones first; of equal ones the later covers the earlier. */
    mount_vector *mounts = &plan->user_mounts;
    vector_push(plan->arena, mounts, mount);
    for (size_t i = mounts->count - 1; i > 0 && strlen(mounts->items[i - 1].target) > strlen(mount.target);
         i--) {
        mounts->items[i] = mounts->items[i - 1];
        mounts->items[i - 1] = mount;
    }
    return true;
}

static bool add_user_mounts(struct plan *plan, const struct sandbox_settings *wishes, struct error *error) {
    vector_each (wish, &wishes->writable)
        if (!add_user_mount(plan, *wish, MOUNT_WRITABLE, error))
            return false;
    vector_each (wish, &wishes->read_only)
        if (!add_user_mount(plan, *wish, MOUNT_READ_ONLY, error))
            return false;
    return true;
}

static const char *choose_working_directory(const struct plan *plan) {
    AUTO_FREE char *callers = getcwd(NULL, 0);
    const char *chosen = SANDBOX_WORKSPACE;
    size_t closest = SIZE_MAX;
    vector_each (mount, &plan->user_mounts) {
        const char *rest = callers ? path_below(mount->source, callers) : NULL;
        if (rest && strlen(rest) <= closest) {
            closest = strlen(rest);
            chosen = arena_format(plan->arena, "%s%s", mount->target, rest);
        }
    }
    return chosen;
}

bool plan_mounts(struct plan *plan, const struct terms *terms, const struct sandbox_settings *flags,
                 struct error *error) {
    if (!add_system_mounts(plan, error) || !add_user_mounts(plan, &terms->wishes, error) ||
        !add_user_mounts(plan, flags, error))
        return false;
    plan->working_directory = choose_working_directory(plan);
    return exposure_check(plan, terms, error);
}
