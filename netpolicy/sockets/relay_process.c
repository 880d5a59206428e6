/* The relay's own process. It only copies the sandbox's bytes, and never looks at them. */
#include "base/file.h"
#include "base/port_relay.h"
#include "base/process.h"
#include "base/system_calls.h"
#include "netpolicy/sockets/relay.h"
#include "netpolicy/sockets/services.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    LAUNCHER = CONTROL_INHERITED_DESCRIPTOR,
    FIRST_LISTENER,
    CONNECT_SECONDS = 2,
};

struct server {
    const char *path;
    int checked; /* the socket's file when its server last passed, or -1; while it is open, no other has its
                    inode */
};

/* Goes through the open file, so that it reaches the very socket that was looked at, and at a path of any
 * length. */
static int connect_to(int file) {
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", file);
    AUTO_CLOSE int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(server, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){CONNECT_SECONDS}, sizeof(struct timeval));
    return connect(server, (struct sockaddr *)&address, sizeof address) == 0 ? descriptor_take(&server) : -1;
}

static bool check_no_link(int file, const char *path, struct error *error) {
    AUTO_FREE char *own = memory_format("/proc/self/fd/%d", file);
    char reached[PATH_MAX];
    ssize_t length = readlink(own, reached, sizeof reached);
    return (length > 0 && slice_equals((struct slice){reached, (size_t)length}, slice_of(path))) ||
           fail(error, "a link has taken its place");
}

/* Returns a connection, or -1. A server that is down is no refusal. */
static int reach(struct server *server, bool *is_refused, struct error *error) {
    AUTO_CLOSE int file = open(server->path, O_PATH | O_CLOEXEC);
    if ((*is_refused = file >= 0 && !check_no_link(file, server->path, error)))
        return -1;
    AUTO_CLOSE int connection = file < 0 ? -1 : connect_to(file);
    if (connection < 0) {
        error_set(error, errno == EPROTOTYPE ? "only a stream socket can be passed, and no control socket of "
                                               "a proxy; for that, use --proxy SOCKET"
                                             : "cannot connect to it: %m");
        return -1;
    }
    struct stat status[2];
    if (fstat(file, &status[0]) == 0 && fstat(server->checked, &status[1]) == 0 &&
        file_is_same(&status[0], &status[1]))
        return descriptor_take(&connection);
    if ((*is_refused = !services_check_server(connection, connect_to, file, error)))
        return -1;
    descriptor_close(&server->checked);
    server->checked = descriptor_take(&file);
    return descriptor_take(&connection);
}

static int open_server(void *context) {
    struct server *server = context;
    struct error error;
    bool is_refused = false;
    int connection = reach(server, &is_refused, &error);
    if (is_refused)
        control_send(LAUNCHER, &(struct control_message){
                                   CONTROL_REFUSED, {[1] = slice_of(server->path), slice_of(error.text)}});
    return connection;
}

/* A server sees our user. Root's sandbox must not be root to it, but may use a socket whatever its mode. */
static bool confine(struct error *error) {
    uint64_t kept = privilege_is_root() ? 1 << CAP_DAC_OVERRIDE : 0;
    prctl(PR_SET_NAME, "netpolicy-sock");
    close(STDOUT_FILENO);
    return (!kept || privilege_become(SANDBOX_ID, error)) && privilege_drop(kept, error) &&
           ((privilege_set_effective(kept, kept) && prctl(PR_SET_DUMPABLE, 0) == 0) ||
            fail(error, "cannot confine the relay of sockets: %m")) &&
           system_calls_restrict(FILTER_SOCKET_RELAY, error);
}

static bool check_server(struct server *server, struct error *error) {
    bool is_refused = false;
    AUTO_CLOSE int connection = reach(server, &is_refused, error);
    return connection >= 0 || fail_within(error, "--socket %s", server->path);
}

void socket_relay_run(char **paths, size_t count) {
    struct relayed_port *relayed = memory_new(count * sizeof *relayed);
    struct server *servers = memory_new(count * sizeof *servers);
    struct error error;
    bool is_ready = confine(&error);
    for (size_t i = 0; i < count && is_ready; i++) {
        servers[i] = (struct server){paths[i], -1};
        relayed[i] = (struct relayed_port){FIRST_LISTENER + (int)i, .open_server = open_server,
                                           .context = &servers[i]};
        is_ready = check_server(&servers[i], &error);
    }
    if (!is_ready) {
        control_tell_failure(LAUNCHER, &error);
        _exit(EXIT_FAILURE);
    }
    control_send(LAUNCHER, &(struct control_message){CONTROL_DONE});
    port_relay_run(relayed, count, LAUNCHER);
    _exit(EXIT_SUCCESS); /* the filter has no room for libraries' exit handlers */
}
