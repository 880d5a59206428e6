#include "netpolicy/oci/peers.h"

#include "base/control.h"
#include "base/system.h"
#include "netpolicy/network/holder.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <unistd.h>

enum {
    RESOLV_CONF_LIMIT = 4096
};

bool peer_channel_open(struct peer_channel *channel, const char *resolv_conf, struct error *error) {
    int ends[2] = {-1, -1};
    int file = resolv_conf ? open(resolv_conf, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK) : -1;
    bool is_open =
        file < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0;
    *channel = (struct peer_channel){ends[0], ends[1], file};
    return is_open || fail(error, "cannot make a socket pair: %m");
}

/* SO_DONTROUTE keeps it to the container's own networks: it passes no gateway. */
static int open_marked_socket(int type) {
    AUTO_CLOSE int made = socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    holder_raise(1 << CAP_NET_ADMIN);
    bool is_marked = setsockopt(made, SOL_SOCKET, SO_MARK, &(int){PEER_MARK}, sizeof(int)) == 0;
    holder_raise(0);
    return is_marked && socket_enable(made, SOL_SOCKET, SO_DONTROUTE) ? descriptor_take(&made) : -1;
}

static void answer(const struct peer_channel *channel, int asker) {
    char text[RESOLV_CONF_LIMIT];
    ssize_t length = pread(channel->resolv_conf, text, sizeof text, 0);
    AUTO_CLOSE int udp = open_marked_socket(SOCK_DGRAM);
    AUTO_CLOSE int tcp = open_marked_socket(SOCK_STREAM);
    if (length >= 0 && udp >= 0 && tcp >= 0) /* or else the asker finds its socket closed */
        control_send(asker, &(struct control_message){CONTROL_DONE, {{text, (size_t)length}}, {udp, tcp}, 2});
}

void peer_channel_serve(const struct peer_channel *channel) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message request;
    if (!control_receive(channel->ours, &storage, &request))
        return;
    if (request.type == CONTROL_GET_PEER_SOCKETS && request.descriptor_count == 1)
        answer(channel, request.descriptors[0]);
    control_close_descriptors(&request);
}
