/* Relays our standard input into a pipe, and leaves for the next reader as much as it can of what the command
 * did not read. So `while read line; do netpolicy exec ...; done` sees every line. */
#pragma once

#include "base/buffer.h"

#include <poll.h>
#include <sys/types.h>

struct input {
    enum {
        INPUT_FILE,    /* it seeks back over what was not read */
        INPUT_LENDING, /* a pipe or a socket: the command gets copies, and what it has read is then taken out
                        */
        INPUT_FLOWING, /* what it reads is gone for others */
    } state;
    bool is_socket;
    bool is_lost; /* a connection broke, which the command takes for the end of its input */
    size_t lent;
    size_t taken;
    struct buffer unsent;
};

/* `socket_type` is 0 for what is not a socket. */
struct input input_for(mode_t type, int socket_type);
/* `pipe` is the end to write, or -1. input_relay() closes it at the end of the input. */
struct pollfd input_prepare(const struct input *input, int pipe);
void input_relay(struct input *input, int *pipe);
/* `command_end` is the end that the command read, or -1. */
void input_close(struct input *input, int command_end);
