/* Answering UDP from the very address that was asked, on a socket that takes packets for any. */
#pragma once

#include "base/address.h"

#include <stdalign.h>

struct datagram {
    uint8_t bytes[1500];
    size_t length;
    union socket_address peer;
    socklen_t peer_length;
    alignas(struct cmsghdr) char asked_address[CMSG_SPACE(sizeof(struct in6_pktinfo))];
    size_t asked_address_length;
};

/* The socket needs IPV6_RECVPKTINFO or IP_PKTINFO. False if nothing waits. */
bool datagram_receive(int descriptor, struct datagram *datagram);
/* Sends what `bytes` and `length` now hold. Like any datagram, it may be lost. */
void datagram_reply(int descriptor, struct datagram *datagram);
