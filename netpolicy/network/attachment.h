/* Keeps a sandbox's listeners attached to its proxy. While the proxy is away, clients are refused at once.
 * When the proxy returns, the listeners are attached again. If the proxy keeps refusing them, its reason is
 * logged. */
#pragma once

#include "base/control.h"
#include "conf/model/spend.h"
#include "netpolicy/network/network.h"

#include <poll.h>

enum {
    ATTACHMENT_POLL_COUNT = 2
};

struct container_names {
    const char *name;      /* NULL if the sandbox is not a container */
    const char *namespace; /* of a pod, or NULL */
};

/* Tells the proxy whom the next request is for. */
bool container_introduce(int proxy, const struct container_names *names, struct error *error);

struct attachment {
    const char *name;
    enum control_type greeting; /* CONTROL_ATTACH_SANDBOX, CONTROL_ATTACH_NETWORK or CONTROL_WATCH */
    struct listeners listeners; /* -1 when it only watches */
    const char *path;           /* of the control socket; NULL for a private proxy, which never returns */
    int (*connect)(const char *path, struct error *error);
    int proxy; /* -1 while it is away */
    uint64_t next_attempt;
    /* Gets every message that is not an answer; may be NULL. */
    void (*on_note)(void *context, const struct control_message *note);
    void *context;
    const char *profile; /* or NULL */
    struct spend budget; /* from the flags; the proxy knows its policy's */
    struct container_names container;
    const int *peer_channel; /* the proxy's end, for a container that has one; or NULL */
    unsigned refusals;       /* in a row */
};

bool attachment_greet(struct attachment *attachment, struct error *error);
/* Waits for the answer to the last request. */
bool attachment_await_answer(struct attachment *attachment, struct error *error);
/* Connects, greets and waits. On failure the proxy counts as away. */
bool attachment_attach(struct attachment *attachment, struct error *error);

/* Fills in what to poll, and returns the time limit for poll(). */
int attachment_prepare(const struct attachment *attachment, struct pollfd watched[ATTACHMENT_POLL_COUNT]);
void attachment_handle(struct attachment *attachment, const struct pollfd watched[ATTACHMENT_POLL_COUNT]);
