#include "netpolicy/sandbox/output.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 64 * 1024,
    PATIENCE_MS = 2000,
    SOCKET_PIECE_SIZE = 65507, /* the most that UDP takes */
};

struct pollfd output_prepare(const struct output *output, int pipe) {
    return output->is_stalled && pipe >= 0 ? (struct pollfd){output->stream, POLLOUT}
                                           : (struct pollfd){pipe, POLLIN};
}

static bool await_room(const struct output *output, int timeout_ms) {
    return poll(&(struct pollfd){output->stream, POLLOUT}, 1, timeout_ms) != 0;
}

/* The stream cannot be made non-blocking, since others share that flag. */
static ssize_t write_at_once(const struct output *output, struct slice text) {
    if (output->is_socket)
        return send(output->stream, text.data, slice_first(text, SOCKET_PIECE_SIZE).length, MSG_DONTWAIT);
    if (!output->is_pipe)
        return write(output->stream, text.data, text.length);
    if (await_room(output, 0))
        return write(output->stream, text.data, slice_first(text, PIPE_BUF).length);
    errno = EAGAIN;
    return -1;
}

/* Returns what the reader had no room for. */
static struct slice write_some(struct output *output, int *pipe, struct slice text) {
    while (text.length && *pipe >= 0) {
        ssize_t count = write_at_once(output, text);
        if (count >= 0) {
            text = slice_skip(text, (size_t)count);
        } else if (errno == EAGAIN) {
            return text;
        } else if (errno != EINTR) {
            output->is_lost = errno != EPIPE && errno != ECONNRESET;
            if (output->is_lost)
                log_line("cannot write the command's output: %m");
            descriptor_close(pipe);
        }
    }
    return SLICE("");
}

static void write_unsent(struct output *output, int *pipe) {
    struct slice unsent = buffer_slice(&output->unsent);
    size_t left = write_some(output, pipe, unsent).length;
    buffer_consume(&output->unsent, unsent.length - left);
    output->is_stalled = left > 0;
}

bool output_relay(struct output *output, int *pipe) {
    if (buffer_length(&output->unsent)) {
        write_unsent(output, pipe);
        return true;
    }
    if (!output->is_spliced)
        return false;
    ssize_t count = splice(*pipe, NULL, output->stream, NULL, PIECE_SIZE, SPLICE_F_NONBLOCK);
    output->is_stalled = count < 0 && errno == EAGAIN && !output->is_stalled;
    return count > 0 || (count < 0 && errno == EAGAIN);
}

void output_write(struct output *output, int *pipe, struct slice text) {
    buffer_append(&output->unsent, buffer_length(&output->unsent) ? text : write_some(output, pipe, text));
    output->is_stalled = buffer_length(&output->unsent) > 0;
}

void output_flush(struct output *output, int *pipe) {
    while (*pipe >= 0 && buffer_length(&output->unsent)) {
        if (await_room(output, output->is_impatient ? PATIENCE_MS : -1))
            write_unsent(output, pipe);
        else
            descriptor_close(pipe);
    }
    buffer_free(&output->unsent);
}
