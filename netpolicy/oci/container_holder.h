/* The process that keeps a container's listeners attached to the proxy, and its rules in step with the
 * policy, for as long as the container runs. */
#pragma once

#include "netpolicy/network/attachment.h"
#include "netpolicy/network/ruleset.h"
#include "netpolicy/oci/peers.h"

struct container_holder {
    struct attachment attachment; /* its names, listeners and path */
    const char *command;          /* for the audit log, or NULL */
    int container;                /* its first process, from process_open() */
    int lock;
    int nftables; /* in the container's network */
    struct container_openings openings;
    struct arena inbound_storage;
    struct peer_channel peers;
    bool keeps_user;
};

/* Returns once the proxy has the listeners. The holder is a fork, so the caller must hold no secret. */
bool container_holder_start(struct container_holder *holder, struct error *error);
