#include "proxy/worker/upstream/connector.h"

#include <errno.h>
#include <unistd.h>

enum {
    CONNECT_TIMEOUT_MS = 10 * SECONDS,
    NEXT_ADDRESS_AFTER_MS = 2 * SECONDS,
};

static void stop_waiting(struct connector *connector) {
    if (connector->connecting)
        event_free(connector->connecting);
    connector->connecting = NULL;
}

void connector_stop(struct connector *connector) {
    stop_waiting(connector);
    descriptor_close(&connector->socket);
}

static void try_next_address(struct connector *connector);

static void on_connected(evutil_socket_t socket, short what, void *context) {
    struct connector *connector = context;
    connector->problem = ETIMEDOUT;
    if (what & EV_WRITE)
        getsockopt(socket, SOL_SOCKET, SO_ERROR, &connector->problem,
                   &(socklen_t){sizeof connector->problem});
    stop_waiting(connector);
    if (connector->problem)
        try_next_address(connector);
    else
        task_schedule(connector->done);
}

/* A connect() with AF_UNSPEC ends an earlier try, and leaves the socket as new. */
static int open_socket(const struct connector *connector, int family) {
    if (connector->given_socket < 0)
        return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr none = {.sa_family = AF_UNSPEC};
    if (connector->tried > 1 && connect(connector->given_socket, &none, sizeof none) < 0)
        return -1;
    return dup(connector->given_socket);
}

static bool start_connecting(struct connector *connector, const struct address *address) {
    union socket_address target;
    socklen_t length = endpoint_to_socket(&(struct endpoint){*address, connector->port}, &target);
    connector->socket = open_socket(connector, target.any.sa_family);
    if (connector->socket < 0 ||
        (connect(connector->socket, &target.any, length) < 0 && errno != EINPROGRESS))
        return false;
    connector->connecting =
        memory_require(event_new(loop_base(), connector->socket, EV_WRITE, on_connected, connector));
    event_add_after(connector->connecting,
                    connector->tried < connector->lookup->count ? NEXT_ADDRESS_AFTER_MS : CONNECT_TIMEOUT_MS);
    return true;
}

static void try_next_address(struct connector *connector) {
    while (connector->tried < connector->lookup->count) {
        descriptor_close(&connector->socket);
        if (start_connecting(connector, &connector->lookup->addresses[connector->tried++]))
            return;
        /* "No route for this family" does not replace an earlier address's error, which tells the user more.
         */
        if (!connector->problem || (errno != ENETUNREACH && errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL))
            connector->problem = errno;
    }
    descriptor_close(&connector->socket);
    task_schedule(connector->done);
}

void connector_start(struct connector *connector, const struct lookup *lookup, uint16_t port,
                     int given_socket, struct task *done) {
    *connector = (struct connector){
        .socket = -1, .lookup = lookup, .port = port, .given_socket = given_socket, .done = done};
    try_next_address(connector);
}
