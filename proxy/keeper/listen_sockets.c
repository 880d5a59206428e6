#include "proxy/keeper/listen_sockets.h"

#include "base/system.h"
#include "proxy/common/event/acceptor.h"
#include "proxy/keeper/control_socket.h"
#include "proxy/keeper/sessions.h"
#include "proxy/keeper/stopping.h"
#include "proxy/keeper/takeover.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PATIENCE_MS = STOPPING_GRACE_MS + 2 * SECONDS,
    RETRY_MS = 100,
};

bool listen_endpoints_equal(const struct endpoint *a, const struct endpoint *b) {
    return a->port == b->port && address_equals(&a->address, &b->address);
}

/* Takes the inherited socket that is bound to `wanted`, or the control socket if that is NULL. Returns -1 if
 * there is none. */
static int take_inherited(descriptor_vector *inherited, const struct endpoint *wanted) {
    vector_each (socket, inherited) {
        union socket_address bound = {0};
        if (*socket < 0 || getsockname(*socket, &bound.any, &(socklen_t){sizeof bound}) < 0)
            continue;
        struct endpoint own =
            bound.any.sa_family == AF_UNIX ? (struct endpoint){0} : endpoint_from_socket(&bound.any);
        if (wanted ? listen_endpoints_equal(&own, wanted) : bound.any.sa_family == AF_UNIX)
            return descriptor_take(socket);
    }
    return -1;
}

static int find_open_counts(const descriptor_vector *inherited) {
    struct stat status;
    vector_each (file, inherited)
        if (fstat(*file, &status) == 0 && S_ISREG(status.st_mode))
            return *file;
    return -1;
}

/* On a node, the predecessor's addresses are in the network of another pod. */
static int open_address(const struct keeper *keeper, descriptor_vector *inherited,
                        const struct endpoint *endpoint) {
    int socket = keeper->node ? -1 : take_inherited(inherited, endpoint);
    return socket >= 0 ? socket : socket_listen(endpoint);
}

static bool open_all(struct keeper *keeper, descriptor_vector *inherited, struct error *error) {
    const struct policy *policy = keeper->policy;
    if ((keeper->control_socket = take_inherited(inherited, NULL)) < 0 &&
        (keeper->control_socket = control_socket_listen(policy->control, error)) < 0)
        return false;
    vector_each (listen, &policy->listen) {
        int socket = open_address(keeper, inherited, &listen->endpoint);
        if (socket < 0)
            return fail(error, "cannot listen on %s: %m; choose another address with `listen`",
                        endpoint_format(&listen->endpoint).text);
        vector_push(&keeper->arena, &keeper->listeners, socket);
    }
    return !policy->metrics.port ||
           (keeper->metrics = open_address(keeper, inherited, &policy->metrics)) >= 0 ||
           fail(error, "cannot listen on %s for `metrics`: %m", endpoint_format(&policy->metrics).text);
}

static bool try_opening(struct keeper *keeper, bool *has_met_proxy, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    descriptor_vector inherited = {0};
    int running = control_connect(keeper->policy->control, error);
    *has_met_proxy |= running >= 0;
    bool is_open = (running < 0 || takeover_begin(keeper, running, &arena, &inherited, error)) &&
                   open_all(keeper, &inherited, error);
    if (is_open)
        keeper->open_counts = open_counts_join(find_open_counts(&inherited));
    vector_each (socket, &inherited)
        descriptor_close(socket);
    if (is_open)
        return true;
    listen_sockets_close(keeper);
    takeover_end(keeper);
    keeper->listeners = (descriptor_vector){0};
    return false;
}

/* Tries again for a while, since a proxy that refuses to hand over may be stopping and about to free its
 * addresses. */
bool listen_sockets_open(struct keeper *keeper, struct error *error) {
    uint64_t deadline = clock_now() + PATIENCE_MS;
    bool has_met_proxy = false;
    for (unsigned tries = 0; !try_opening(keeper, &has_met_proxy, error); tries++) {
        if (!has_met_proxy || clock_now() > deadline)
            return false;
        if (!tries)
            log_line("cannot take over from the running proxy; waiting %d s in case it is stopping",
                     PATIENCE_MS / SECONDS);
        poll(NULL, 0, RETRY_MS);
    }
    return true;
}

void listen_sockets_take_commands(struct keeper *keeper) {
    control_socket_set_mode(keeper->policy);
    keeper->control =
        acceptor_new(keeper->base, fcntl(keeper->control_socket, F_DUPFD_CLOEXEC, 0), sessions_add, keeper);
}

void listen_sockets_close_addresses(struct keeper *keeper) {
    vector_each (listener, &keeper->listeners)
        descriptor_close(listener);
    descriptor_close(&keeper->metrics);
}

void listen_sockets_close(struct keeper *keeper) {
    listen_sockets_close_addresses(keeper);
    if (keeper->control_socket >= 0 && !keeper->handover && (keeper->is_ready || !keeper->takeover))
        unlink(keeper->policy->control);
    descriptor_close(&keeper->control_socket);
    acceptor_free(keeper->control);
    keeper->control = NULL;
}
