/* Batches of netlink requests, on libmnl. A socket stays tied to the network namespace that it was made in.
 */
#pragma once

#include "base/buffer.h"

#include <libmnl/libmnl.h>

/* A zeroed batch is empty. */
struct netlink_batch {
    struct buffer bytes;
    unsigned acknowledgements_due;
};

/* Room for the next message, which the caller builds there and passes to netlink_add(). */
char *netlink_room(struct netlink_batch *batch);
void netlink_add(struct netlink_batch *batch, const struct nlmsghdr *message);

/* These return -1 or false with errno set. */
int netlink_open(int protocol);
/* Sends and frees the batch, and waits until every message that asks for it is acknowledged. */
bool netlink_commit(int socket, struct netlink_batch *batch);
/* Sends and frees a batch of one request for a dump or an acknowledged answer, and calls `visit` for each
 * answer. */
bool netlink_dump(int socket, struct netlink_batch *batch, mnl_cb_t visit, void *context);
