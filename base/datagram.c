#include "base/datagram.h"

static struct msghdr describe(struct datagram *datagram, struct iovec *data) {
    *data = (struct iovec){datagram->bytes, datagram->length};
    return (struct msghdr){.msg_name = &datagram->peer,
                           .msg_namelen = datagram->peer_length,
                           .msg_iov = data,
                           .msg_iovlen = 1,
                           .msg_control = datagram->asked_address,
                           .msg_controllen = datagram->asked_address_length};
}

bool datagram_receive(int descriptor, struct datagram *datagram) {
    datagram->length = sizeof datagram->bytes;
    datagram->peer_length = sizeof datagram->peer;
    datagram->asked_address_length = sizeof datagram->asked_address;
    struct iovec data;
    struct msghdr message = describe(datagram, &data);
    ssize_t count = recvmsg(descriptor, &message, MSG_DONTWAIT);
    if (count < 0)
        return false;
    datagram->length = (size_t)count;
    datagram->peer_length = message.msg_namelen;
    datagram->asked_address_length = message.msg_controllen;
    return true;
}

void datagram_reply(int descriptor, struct datagram *datagram) {
    struct iovec data;
    struct msghdr message = describe(datagram, &data);
    sendmsg(descriptor, &message, MSG_DONTWAIT);
}
