/* Writes what the command printed to our standard output or error. While the reader is not ready, nothing
 * more is taken from the command, and we go on hearing signals. */
#pragma once

#include "base/buffer.h"

#include <poll.h>

/* In each function, `pipe` is the end from which we read the command's output, or -1. It is closed after a
 * failure, so that the command's next write fails too. */
struct output {
    int stream;
    bool is_spliced; /* it goes whole to a pipe */
    bool is_pipe;
    bool is_socket;
    bool is_impatient; /* output_flush() gives up on a reader that stalls */
    bool is_stalled;
    bool is_lost;
    struct buffer unsent;
};

struct pollfd output_prepare(const struct output *output, int pipe);
/* False if the caller is to read the pipe itself, and to call output_write(). */
bool output_relay(struct output *output, int *pipe);
void output_write(struct output *output, int *pipe, struct slice text);
/* Waits until the reader has taken all that was written. */
void output_flush(struct output *output, int *pipe);
