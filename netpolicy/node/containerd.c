#include "netpolicy/node/containerd.h"

#include "base/control.h"
#include "base/process.h"
#include "base/system.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    RESTART_LIMIT_MS = 2 * MINUTES,
    RESTART_CHECK_MS = 100,
};

pid_t containerd_find(const char *path, struct error *error) {
    struct sockaddr_un address;
    struct ucred peer = {0};
    AUTO_CLOSE int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!control_address(path, &address, error))
        return 0;
    if (connect(connection, (struct sockaddr *)&address, sizeof address) < 0 ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        error_set(error, "cannot reach containerd at %s: %m; see the value containerd.socket", path);
    else if (peer.pid <= 1)
        error_set(error, "cannot tell which process serves %s", path);
    return peer.pid > 1 ? peer.pid : 0;
}

bool containerd_restart(const char *socket, struct error *error) {
    pid_t old = containerd_find(socket, error);
    if (!old)
        return false;
    log_line("restarting containerd");
    uint64_t deadline = clock_now() + RESTART_LIMIT_MS;
    AUTO_CLOSE int process = process_open(old);
    if (process < 0 || !process_signal(process, SIGTERM))
        return fail(error, "cannot stop containerd: %m");
    if (!process_await_end(process, RESTART_LIMIT_MS))
        return fail(error, "containerd did not stop");
    while (!containerd_find(socket, error)) {
        if (clock_now() > deadline)
            return fail(error, "containerd did not start again");
        poll(NULL, 0, RESTART_CHECK_MS);
    }
    return true;
}
