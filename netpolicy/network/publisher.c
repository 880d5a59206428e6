#include "netpolicy/network/publisher.h"

#include "base/control.h"
#include "base/port_relay.h"
#include "base/process.h"
#include "base/system_calls.h"
#include "base/url.h"

#include <errno.h>
#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    LAUNCHER,
    NETWORK,
    FIRST_LISTENER,
};

static bool listen_at(struct publisher *publisher, struct arena *arena, struct endpoint host, uint16_t inside,
                      const struct endpoint *target, struct error *error) {
    int listener = socket_listen(&host);
    if (listener < 0)
        return (!address_is_v4(&host.address) && errno != EADDRINUSE) || /* the host may have no IPv6 */
               fail(error, "cannot publish at %s: %m; --publish OTHER:%u takes another port of the host",
                    endpoint_format(&host).text, inside);
    vector_push(arena, &publisher->sockets, listener);
    vector_push(arena, &publisher->arguments, arena_format(arena, "%s", endpoint_format(target).text));
    return true;
}

static uint16_t port_of(int listener) {
    struct sockaddr_in bound = {0};
    getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
    return ntohs(bound.sin_port);
}

bool publisher_listen(struct publisher *publisher, struct arena *arena, const string_vector *mappings,
                      const port_vector *host_ports, const struct endpoint *guest, struct error *error) {
    for (int i = 0; i < FIRST_LISTENER; i++)
        vector_push(arena, &publisher->sockets, -1);
    vector_push(arena, &publisher->arguments, "netpolicy");
    vector_push(arena, &publisher->arguments, "publish");
    vector_each (mapping, mappings) {
        const char *colon = strchr(*mapping, ':');
        uint16_t outside = 0;
        uint16_t inside = 0;
        if ((strncmp(*mapping, "0:", 2) != 0 &&
             !port_parse((struct slice){*mapping, strcspn(*mapping, ":")}, &outside)) ||
            !port_parse(slice_of(colon ? colon + 1 : *mapping), &inside))
            return fail(error, "--publish takes PORT or HOST_PORT:PORT, not '%s'", *mapping);
        if (port_is_listed(host_ports, inside))
            return fail(error, "cannot publish port %u: inside the sandbox it leads to the host", inside);
        struct endpoint target = {loopback_v4, inside};
        if (guest)
            target = (struct endpoint){guest->address, (uint16_t)(guest->port + publisher->ports.count)};
        vector_push(arena, &publisher->ports, inside);
        if (!listen_at(publisher, arena, (struct endpoint){loopback_v4, outside}, inside, &target, error))
            return false;
        outside = port_of(publisher->sockets.items[publisher->sockets.count - 1]);
        vector_push(arena, &publisher->host_ports, outside);
        if (!listen_at(publisher, arena, (struct endpoint){loopback_v6, outside}, inside, &target, error))
            return false;
    }
    return true;
}

static void close_sockets(struct publisher *publisher) {
    vector_each (socket, &publisher->sockets)
        descriptor_close(socket);
}

bool publisher_start(struct publisher *publisher, struct arena *arena, int socket_inside,
                     struct error *error) {
    int *sockets = publisher->sockets.items;
    int pair[2];
    if (publisher->sockets.count == FIRST_LISTENER)
        return true;
    if ((sockets[NETWORK] = ioctl(socket_inside, SIOCGSKNS)) < 0)
        return fail(error, "cannot reach the sandbox's network for --publish: %m");
    if (!control_pair(pair, error))
        return false;
    AUTO_CLOSE int lifeline = pair[0];
    sockets[LAUNCHER] = pair[1];
    vector_push(arena, &publisher->arguments, NULL);
    pid_t pid = process_spawn("/proc/self/exe", publisher->arguments.items, (char *[]){NULL}, sockets,
                              publisher->sockets.count, error);
    close_sockets(publisher);
    if (pid < 0)
        return false;
    publisher->pid = pid;
    publisher->lifeline = descriptor_take(&lifeline);
    return control_ask(publisher->lifeline, "the publisher", &(struct control_message){CONTROL_DONE}, error);
}

void publisher_stop(struct publisher *publisher) {
    close_sockets(publisher);
    if (!publisher->pid)
        return;
    descriptor_close(&publisher->lifeline);
    process_wait(publisher->pid);
    publisher->pid = 0;
}

/* An ordinary user may enter the network only from within the user namespace that owns it. */
static bool enter_network(struct error *error) {
    AUTO_CLOSE int network = CONTROL_INHERITED_DESCRIPTOR + NETWORK;
    bool is_root = privilege_is_root();
    AUTO_CLOSE int owner = is_root ? -1 : ioctl(network, NS_GET_USERNS);
    if ((!is_root && setns(owner, CLONE_NEWUSER) < 0) || setns(network, CLONE_NEWNET) < 0)
        return fail(error, "cannot enter the sandbox's network for --publish: %m");
    prctl(PR_SET_NAME, "netpolicy-port");
    return (!is_root || privilege_become(HOLDER_ID, error)) && privilege_drop(0, error) &&
           (prctl(PR_SET_DUMPABLE, 0) == 0 || fail(error, "cannot forbid tracing: %m")) &&
           system_calls_restrict(FILTER_PUBLISHER, error);
}

void publisher_run(char **ports, size_t count) {
    const int launcher = CONTROL_INHERITED_DESCRIPTOR + LAUNCHER;
    struct buffer storage = {0};
    struct control_message start;
    struct error error;
    if (!control_hear(launcher, "the launcher", &storage, &start, &error) || !enter_network(&error)) {
        control_tell_failure(launcher, &error);
        _exit(EXIT_FAILURE);
    }
    struct relayed_port *relayed = memory_new(count * sizeof *relayed);
    for (size_t i = 0; i < count; i++) {
        relayed[i].listener = CONTROL_INHERITED_DESCRIPTOR + FIRST_LISTENER + (int)i;
        struct host host = {0};
        authority_parse(slice_of(ports[i]), &host, &relayed[i].target.port);
        relayed[i].target.address = host.address;
    }
    control_send(launcher, &(struct control_message){CONTROL_DONE});
    port_relay_run(relayed, count, launcher);
    _exit(EXIT_SUCCESS); /* the filter has no room for libraries' exit handlers */
}
