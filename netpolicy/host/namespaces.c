#include "netpolicy/host/namespaces.h"

#include "base/capture.h"
#include "base/file.h"
#include "base/process.h"
#include "base/system.h"

#include <errno.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

pid_t namespaces_fork(unsigned long flags, int cgroup, struct error *error) {
    struct clone_args arguments = {
        .flags = flags | CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)cgroup};
    prctl(PR_SET_DUMPABLE, 1); /* else only root could write the child's id maps */
    pid_t child = (pid_t)(cgroup < 0 ? syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL)
                                     : syscall(SYS_clone3, &arguments, sizeof arguments));
    if (child != 0)
        prctl(PR_SET_DUMPABLE, 0);
    if (child < 0)
        error_set(
            error,
            "cannot make namespaces: %m (they may be turned off, used up, or forbidden by a container)");
    return child;
}

static bool write_setting(pid_t process, const char *name, const char *content, struct error *error) {
    AUTO_FREE char *path = memory_format("/proc/%d/%s", process, name);
    return file_write(path, 0, slice_of(content), error);
}

static bool map_by_helper(const char *helper, pid_t process, struct slice map, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer output = {0};
    string_vector arguments = {0};
    vector_push(&arena, &arguments, helper);
    vector_push(&arena, &arguments, arena_format(&arena, "%d", process));
    for (struct slice word; (word = slice_take_word(&map, " \n")).length;)
        vector_push(&arena, &arguments, arena_copy(&arena, word.data, word.length));
    vector_push(&arena, &arguments, NULL);
    struct capture run;
    return (capture_start(&run, arguments.items, "/", error) &&
            capture_finish(&run, 10 * SECONDS, 4096, &output, error)) ||
           fail_within(error, "cannot map subordinate ids (the package uidmap does that)");
}

bool namespaces_map(pid_t process, const struct id_pair *pairs, size_t count, struct error *error) {
    AUTO_BUFFER struct buffer users = {0};
    AUTO_BUFFER struct buffer groups = {0};
    for (const struct id_pair *pair = pairs; pair < pairs + count; pair++) {
        buffer_append_format(&users, "%u %u %u\n", pair->inside.user, pair->outside.user,
                             pair->following + 1);
        buffer_append_format(&groups, "%u %u %u\n", pair->inside.group, pair->outside.group,
                             pair->following + 1);
    }
    bool is_root = privilege_is_root();
    if (!is_root && count > 1)
        return map_by_helper(USER_MAP_HELPER, process, buffer_slice(&users), error) &&
               map_by_helper("/usr/bin/newgidmap", process, buffer_slice(&groups), error);
    /* An ordinary user may write gid_map only after denying setgroups(). Root's child needs that call to drop
     * root's groups. */
    return (is_root || write_setting(process, "setgroups", "deny", error)) &&
           write_setting(process, "uid_map", buffer_string(&users), error) &&
           write_setting(process, "gid_map", buffer_string(&groups), error);
}

void namespaces_explain(struct error *error) {
    static const struct {
        const char *path;
        const char *blocking_value;
        const char *cure;
    } settings[] = {
        {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n",
         "kernel.apparmor_restrict_unprivileged_userns is 1; load the AppArmor profile that is installed as "
         "share/credproxy/netpolicy.apparmor"},
        {"/proc/sys/kernel/unprivileged_userns_clone", "0\n", "set kernel.unprivileged_userns_clone to 1"},
        {"/proc/sys/user/max_user_namespaces", "0\n", "set user.max_user_namespaces above 0"},
    };
    /* The text is searched because the error may have come from another process, without its errno. */
    if (!strstr(error->text, strerror(EPERM)) && !strstr(error->text, strerror(EACCES)) &&
        !strstr(error->text, strerror(ENOSPC)))
        return;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        AUTO_BUFFER struct buffer value = {0};
        struct error cause = *error;
        struct error ignored;
        if (file_read(settings[i].path, 64, &value, &ignored) &&
            strcmp(buffer_string(&value), settings[i].blocking_value) == 0)
            error_set(error, "%s; %s", cause.text, settings[i].cure);
    }
}
