#include "init/guest.h"

#include "base/port_relay.h"
#include "base/sandbox_network.h"
#include "base/system_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

struct relayed_ports {
    struct relayed_port ports[2 * GUEST_PORT_LIMIT];
    size_t count;
};

static void *run_relay(void *context) {
    const struct relayed_ports *relayed = context;
    port_relay_run(relayed->ports, relayed->count, -1);
    return NULL;
}

bool guest_relay_ports(const struct orders *orders, struct error *error) {
    static struct relayed_ports relayed;
    struct relayed_port *ports = relayed.ports;
    size_t count = 0;
    for (size_t i = 0; i < GUEST_PORT_LIMIT && orders->host_ports[i]; i++)
        ports[count++] =
            (struct relayed_port){socket_listen(&(struct endpoint){loopback_v4, orders->host_ports[i]}),
                                  {sandbox_host_address, orders->host_ports[i]}};
    for (size_t i = 0; i < GUEST_PORT_LIMIT && orders->published[i]; i++)
        ports[count++] =
            (struct relayed_port){socket_listen(&(struct endpoint){
                                      gvisor_guest_address, (uint16_t)(GUEST_FIRST_PUBLISHED_PORT + i)}),
                                  {loopback_v4, orders->published[i]}};
    for (size_t i = 0; i < count; i++)
        if (ports[i].listener < 0)
            return fail(error, "cannot relay port %u inside gVisor: %m", ports[i].target.port);
    relayed.count = count;
    pthread_t thread;
    errno = count ? pthread_create(&thread, NULL, run_relay, &relayed) : 0;
    return !errno || fail(error, "cannot relay ports inside gVisor: %m");
}

bool guest_restrict(const struct orders *orders, struct error *error) {
    return system_calls_restrict(FILTER_SHIELDED_INIT, error) &&
           (!orders->has_one_user || (system_calls_restrict(FILTER_ONE_OWNER, error) &&
                                      system_calls_restrict(FILTER_ONE_USER, error)));
}

bool guest_meet_launcher(int *input, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message start;
    if (fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK) < 0 ||
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1)) < 0 ||
        !control_receive(STDIN_FILENO, &storage, &start) ||
        !control_send(STDIN_FILENO, &(struct control_message){.type = CONTROL_DONE}))
        return fail(error, "cannot reach the launcher from inside gVisor: %m");
    if (!start.descriptor_count)
        return fail(error, "gVisor does not take this kind of standard input; pipe it instead");
    *input = start.descriptors[0];
    fcntl(*input, F_SETFL, 0); /* it may be non-blocking through another guest that shares it */
    return true;
}

bool guest_give_up_output(struct error *error) {
    AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return (dup2(nowhere, STDOUT_FILENO) >= 0 && dup2(nowhere, STDERR_FILENO) >= 0) ||
           fail(error, "cannot open /dev/null inside gVisor: %m");
}
