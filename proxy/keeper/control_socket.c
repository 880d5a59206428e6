#include "proxy/keeper/control_socket.h"

#include "base/control.h"
#include "base/file.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static bool clear_stale_socket(const char *path, struct error *error) {
    struct stat status;
    if (lstat(path, &status) < 0)
        return true;
    if (!S_ISSOCK(status.st_mode))
        return fail(error, "cannot make the control socket: %s exists and is no socket", path);
    AUTO_CLOSE int probe = control_connect(path, error);
    if (probe >= 0)
        return fail(error, "a proxy is running already at %s; stop it, or set `control`", path);
    return errno == ECONNREFUSED && (unlink(path) == 0 || fail(error, "cannot remove %s: %m", path));
}

int control_socket_listen(const char *path, struct error *error) {
    struct sockaddr_un address;
    if (!control_address(path, &address, error) || !folder_make_parent(path, 0755, error) ||
        !clear_stale_socket(path, error))
        return -1;
    /* On Linux, bind() takes the file's mode from the socket's. */
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 && fchmod(listener, 0600) == 0 &&
        bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && listen(listener, SOMAXCONN) == 0)
        return descriptor_take(&listener);
    error_set(error, "cannot make the control socket %s: %m", path);
    return -1;
}

void control_socket_set_mode(const struct policy *policy) {
    bool has_groups = false;
    vector_each (profile, &policy->profiles)
        has_groups |= (*profile)->groups.count > 0;
    if (chmod(policy->control, has_groups ? 0666 : 0600) < 0)
        log_line("cannot set the mode of %s: %m", policy->control);
}
