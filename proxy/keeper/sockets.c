#include "proxy/keeper/sockets.h"

#include "base/control.h"
#include "base/file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

int sockets_listen(const struct endpoint *endpoint, struct error *error) {
    union socket_address address;
    socklen_t length = endpoint_to_socket(endpoint, &address);
    AUTO_CLOSE int listener = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 && socket_enable(listener, SOL_SOCKET, SO_REUSEADDR) &&
        (address.any.sa_family == AF_INET || socket_enable(listener, IPPROTO_IPV6, IPV6_V6ONLY)) &&
        bind(listener, &address.any, length) == 0 && listen(listener, SOMAXCONN) == 0)
        return descriptor_take(&listener);
    error_set(error, "cannot listen on %s: %m; choose another address with `listen`",
              endpoint_format(endpoint).text);
    return -1;
}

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

int sockets_listen_for_control(const char *path, struct error *error) {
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
