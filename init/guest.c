#include "init/guest.h"

#include "base/port_relay.h"
#include "base/sandbox_network.h"
#include "base/system_calls.h"

#include <fcntl.h>
#include <unistd.h>

bool guest_relay_ports(const struct orders *orders, struct error *error) {
    struct relayed_port ports[2 * GUEST_PORT_LIMIT];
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
    pid_t relay = count ? fork() : 1;
    if (relay == 0) {
        close(STDIN_FILENO); /* which may be the launcher's socket */
        port_relay_run(ports, count, -1);
        _exit(0);
    }
    return relay > 0 || fail(error, "cannot relay ports inside gVisor: %m");
}

bool guest_keep_one_user(const struct orders *orders, struct error *error) {
    return !orders->has_one_user ||
           (system_calls_restrict(FILTER_ONE_OWNER, error) && system_calls_restrict(FILTER_ONE_USER, error));
}

bool guest_greet_launcher(const struct orders *orders, struct error *error) {
    return !orders->job.has_guest_channel ||
           (fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK) == 0 &&
            control_send(STDIN_FILENO, &(struct control_message){.type = CONTROL_DONE})) ||
           fail(error, "cannot reach the launcher from inside gVisor: %m");
}
