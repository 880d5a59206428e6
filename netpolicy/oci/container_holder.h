/* The process that keeps a container's listeners attached to the proxy, for as long as the container runs. */
#pragma once

#include "netpolicy/network/attachment.h"

struct container_holder {
    struct attachment attachment; /* its names, listeners and path */
    const char *command;          /* for the audit log, or NULL */
    int container;                /* its first process, from process_open() */
    int lock;
    int nftables; /* only kept open, since whoever closes it first waits for the kernel's grace period */
    bool keeps_user;
};

/* Returns once the proxy has the listeners. The holder is a fork, so the caller must hold no secret. */
bool container_holder_start(struct container_holder *holder, struct error *error);
