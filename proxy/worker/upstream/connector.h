/* A TCP connection to the first of some addresses that answers. */
#pragma once

#include "proxy/worker/upstream/resolver.h"

struct connector {
    int socket;   /* the result; the caller takes it */
    int problem;  /* an errno, if there is no socket */
    size_t tried; /* the last of these is the one that answered */
    /* Private. */
    const struct lookup *lookup;
    uint16_t port;
    int given_socket;
    struct event *connecting;
    struct task *done;
};

#define CONNECTOR_NONE ((struct connector){.socket = -1})

/* Schedules `done` when it has succeeded or failed. Unless `given_socket` is -1, each try uses a copy of
 * that TCP socket, which the caller keeps open meanwhile. */
void connector_start(struct connector *connector, const struct lookup *lookup, uint16_t port,
                     int given_socket, struct task *done);
void connector_stop(struct connector *connector);
