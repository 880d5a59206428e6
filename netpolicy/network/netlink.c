#include "netpolicy/network/netlink.h"

#include <errno.h>
#include <stdalign.h>

enum {
    MESSAGE_SIZE_LIMIT = 2048,
    ANSWER_SIZE = 32768,
};

char *netlink_room(struct netlink_batch *batch) {
    return memset(buffer_reserve(&batch->bytes, MESSAGE_SIZE_LIMIT), 0, MESSAGE_SIZE_LIMIT);
}

void netlink_add(struct netlink_batch *batch, const struct nlmsghdr *message) {
    buffer_commit(&batch->bytes, MNL_ALIGN(message->nlmsg_len));
    batch->acknowledgements_due += (message->nlmsg_flags & NLM_F_ACK) != 0;
}

int netlink_open(int protocol) {
    return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol);
}

static bool send_batch(int socket, struct netlink_batch *batch) {
    AUTO_BUFFER struct buffer bytes = batch->bytes;
    *batch = (struct netlink_batch){0};
    return send(socket, buffer_slice(&bytes).data, buffer_length(&bytes), 0) >= 0;
}

/* Reads up to an acknowledgement or the end of a dump. The kernel answers within our calls, so nothing
 * here ever has to wait. */
static bool read_answers(int socket, mnl_cb_t visit, void *context) {
    alignas(struct nlmsghdr) char answer[ANSWER_SIZE];
    int result = MNL_CB_OK;
    while (result == MNL_CB_OK) {
        ssize_t count = recv(socket, answer, sizeof answer, MSG_DONTWAIT);
        result = count < 0 ? MNL_CB_ERROR : mnl_cb_run(answer, (size_t)count, 0, 0, visit, context);
    }
    return result == MNL_CB_STOP;
}

bool netlink_commit(int socket, struct netlink_batch *batch) {
    unsigned due = batch->acknowledgements_due;
    bool is_done = send_batch(socket, batch);
    while (is_done && due--)
        is_done = read_answers(socket, NULL, NULL);
    int problem = errno;
    while (!is_done &&
           recv(socket, NULL, 0, MSG_DONTWAIT) >= 0) /* the other answers to a batch that failed */
        continue;
    errno = problem;
    return is_done;
}

bool netlink_dump(int socket, struct netlink_batch *batch, mnl_cb_t visit, void *context) {
    return send_batch(socket, batch) && read_answers(socket, visit, context);
}
