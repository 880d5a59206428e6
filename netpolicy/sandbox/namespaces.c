#include "netpolicy/sandbox/namespaces.h"

#include "base/file.h"
#include "base/process.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

pid_t namespaces_fork(unsigned long flags, struct error *error) {
    pid_t child = (pid_t)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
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

bool namespaces_map(pid_t process, struct identity inside, struct identity outside, struct error *error) {
    AUTO_FREE char *users = memory_format("%u %u 1\n", inside.user, outside.user);
    AUTO_FREE char *groups = memory_format("%u %u 1\n", inside.group, outside.group);
    /* The kernel demands the first of an ordinary user. Root's child needs setgroups() to shed root's groups.
     */
    return (privilege_is_root() || write_setting(process, "setgroups", "deny", error)) &&
           write_setting(process, "uid_map", users, error) &&
           write_setting(process, "gid_map", groups, error);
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
    /* The cause came as text, perhaps from another process. */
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
