/* The launcher's side of the ssh-agent filter: it starts it, has its requests audited, and connects it to the
 * real agent. filter.h has the messages. */
#pragma once

#include "base/control.h"
#include "netpolicy/ssh/plan.h"

#include <sys/types.h>

struct ssh_broker {
    const struct ssh_plan *plan;
    const int *proxy;                                                         /* -1 while the proxy is away */
    void (*on_refusal)(void *context, const struct control_message *refusal); /* gets a CONTROL_REFUSED */
    void *context;
    pid_t pid;  /* 0 if no filter runs */
    int filter; /* to be polled; -1 if none runs */
    struct buffer storage;
    struct control_message request; /* it waits for the keeper, if its type is CONTROL_SIGNING */
    struct error failure;
};

/* `program` is the path of credproxy. */
bool ssh_broker_start(struct ssh_broker *broker, const char *program, int listener, struct error *error);
bool ssh_broker_hear_filter(struct ssh_broker *broker); /* false if it has died */
/* Takes the text of a CONTROL_AUDITED. It does nothing if no request waits. */
void ssh_broker_settle(struct ssh_broker *broker, struct slice objection);
void ssh_broker_stop(struct ssh_broker *broker);

#define SSH_NO_AUDIT "the proxy is not running, so the request cannot be audited"
