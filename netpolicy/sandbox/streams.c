#include "netpolicy/sandbox/streams.h"

#include "conf/model/sandbox_settings.h"
#include "init/protocol.h"
#include "netpolicy/sandbox/terminal.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#define GAP_MARK "\n[netpolicy: output was dropped here]\n"

enum {
    PIECE_SIZE = 64 * 1024,
    CAPTURED_OUTPUT_LIMIT = 16 * 1024 * 1024,
    END_SIZE_LIMIT = 1024 * 1024,
    CONTINUATION_LIMIT = 3, /* the bytes of a UTF-8 character after its first */
};

void streams_plan(struct streams *streams, bool is_captured, uint64_t most_output) {
    streams->is_captured = is_captured;
    streams->limit = is_captured && !most_output ? CAPTURED_OUTPUT_LIMIT
                     : most_output == UNLIMITED  ? 0
                                                 : most_output;
    streams->has_terminal = !is_captured && !streams->limit && terminal_is_interactive();
}

static bool open_pipe(struct streams *streams, int stream) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    streams->inside[stream] = ends[stream == STDIN_FILENO ? 0 : 1];
    streams->outside[stream] = ends[stream == STDIN_FILENO ? 1 : 0];
    return fcntl(streams->outside[stream], F_SETFL, O_NONBLOCK) == 0;
}

/* The sandbox's user can open /dev/stdout only if the pipe's mode allows it. A wide mode is safe on an
 * anonymous pipe, since others have no path to it. */
static bool share_if_pipe(int descriptor) {
    struct statfs file_system;
    return fstatfs(descriptor, &file_system) < 0 || file_system.f_type != PIPEFS_MAGIC ||
           fchmod(descriptor, 0666) == 0;
}

static int socket_option(int socket, int name) {
    int value = 0;
    getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

/* No call can turn such a socket to another peer. */
static bool is_fixed_unix_socket(int socket) {
    return socket_option(socket, SO_DOMAIN) == AF_UNIX && socket_option(socket, SO_TYPE) != SOCK_DGRAM &&
           (socket_option(socket, SO_ACCEPTCONN) ||
            getpeername(socket, &(struct sockaddr){0}, &(socklen_t){sizeof(struct sockaddr)}) == 0);
}

bool streams_open(struct streams *streams, bool for_another_user, struct error *error) {
    struct stat status[STREAM_COUNT] = {0};
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        fstat(stream, &status[stream]);
        mode_t mode = status[stream].st_mode;
        if (S_ISDIR(mode))
            return fail(error,
                        "a standard stream is a folder, through which the sandbox could reach the host");
        if (streams->has_terminal && isatty(stream))
            continue;
        bool is_kept_socket = S_ISSOCK(mode) && (streams->keeps_sockets || !is_fixed_unix_socket(stream));
        if (is_kept_socket && socket_option(stream, SO_ACCEPTCONN))
            return fail(error, "a standard stream is a listening socket, which cannot be relayed; "
                               "to serve a port, make the sandbox with --publish");
        streams->outputs[stream] =
            (struct output){.stream = stream,
                            .is_spliced = S_ISFIFO(mode) && !streams->limit && !streams->is_captured,
                            .is_pipe = S_ISFIFO(mode),
                            .is_socket = S_ISSOCK(mode)};
        bool is_open = true;
        /* If both outputs go to one file, as after 2>&1, they share a pipe, which keeps their order. */
        if (stream == STDERR_FILENO && !streams->is_captured && streams->inside[STDOUT_FILENO] >= 0 &&
            status[stream].st_dev == status[STDOUT_FILENO].st_dev &&
            status[stream].st_ino == status[STDOUT_FILENO].st_ino)
            is_open =
                (streams->inside[stream] = fcntl(streams->inside[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0)) >= 0;
        else if (S_ISREG(mode) || S_ISBLK(mode) || is_kept_socket || streams->is_outlasted ||
                 (stream != STDIN_FILENO && (streams->limit || streams->is_captured)))
            is_open = open_pipe(streams, stream);
        if (!is_open || (for_another_user &&
                         !share_if_pipe(streams->inside[stream] >= 0 ? streams->inside[stream] : stream)))
            return fail(error, "cannot pass a standard stream to the sandbox: %m");
    }
    streams->input = input_for(status[STDIN_FILENO].st_mode, socket_option(STDIN_FILENO, SO_TYPE));
    return true;
}

bool streams_open_pipes(struct streams *streams, struct error *error) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (!open_pipe(streams, stream) || fchmod(streams->inside[stream], 0666) < 0)
            return fail(error, "cannot make a pipe for the command: %m");
    return true;
}

int streams_share_input(const struct streams *streams) {
    int input = streams->inside[STDIN_FILENO] >= 0 ? streams->inside[STDIN_FILENO] : STDIN_FILENO;
    share_if_pipe(input); /* a pipe that is not the caller's own can still be read, if not opened anew */
    return input;
}

bool streams_adopt(const struct streams *streams, struct error *error) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (streams->inside[stream] >= 0 && dup2(streams->inside[stream], stream) < 0)
            return fail(error, "cannot set up a standard stream: %m");
    return true;
}

void streams_prepare(const struct streams *streams, struct pollfd watched[STREAM_COUNT]) {
    watched[STDIN_FILENO] = input_prepare(&streams->input, streams->outside[STDIN_FILENO]);
    for (int stream = STDOUT_FILENO; stream < STREAM_COUNT; stream++)
        watched[stream] = output_prepare(&streams->outputs[stream], streams->outside[stream]);
}

static void pass_on(struct streams *streams, int stream, struct slice text) {
    if (streams->is_captured)
        buffer_append(&streams->captured[stream], text);
    else
        output_write(&streams->outputs[stream], &streams->outside[stream], text);
}

/* How many bytes at the start belong to a character that began earlier. */
static size_t count_continuation(struct slice text, uint64_t most) {
    size_t count = 0;
    while (count < text.length && count < most && (text.data[count] & 0xc0) == 0x80)
        count++;
    return count;
}

/* The limit is split between the output's start and its end. This returns the part of a piece that belongs to
 * the start, which may take a few bytes from the end's share to finish a UTF-8 character. */
static struct slice take_start(const struct streams *streams, int stream, struct slice piece) {
    uint64_t passed = streams->passed[stream];
    if (!streams->limit)
        return piece;
    if (streams->received[stream] > passed)
        return SLICE("");
    uint64_t end_size = streams->limit / 2 < END_SIZE_LIMIT ? streams->limit / 2 : END_SIZE_LIMIT;
    uint64_t size = streams->limit - end_size;
    uint64_t most = size + (end_size < CONTINUATION_LIMIT ? end_size : CONTINUATION_LIMIT);
    struct slice start = slice_first(piece, passed < size ? size - passed : 0);
    start.length += count_continuation(slice_skip(piece, start.length), most - passed - start.length);
    return start;
}

/* Returns how many bytes it read. */
static size_t relay_output(struct streams *streams, int stream) {
    char bytes[PIECE_SIZE];
    ssize_t count = read(streams->outside[stream], bytes, sizeof bytes);
    if (count <= 0)
        return 0;
    struct slice piece = {bytes, (size_t)count};
    struct slice start = take_start(streams, stream, piece);
    streams->received[stream] += piece.length;
    streams->passed[stream] += start.length;
    pass_on(streams, stream, start);

    struct buffer *end = &streams->ends[stream];
    buffer_append(end, slice_skip(piece, start.length));
    if (streams->limit && streams->received[stream] > streams->limit) {
        buffer_consume(end, buffer_length(end) - (streams->limit - streams->passed[stream]));
        streams->is_truncated = true;
    }
    return piece.length;
}

/* The mark counts towards the limit, so a tiny limit has no room for it. */
static void pass_on_end(struct streams *streams, int stream) {
    struct buffer *end = &streams->ends[stream];
    struct slice kept = buffer_slice(end);
    bool has_gap = streams->received[stream] > streams->passed[stream] + kept.length;
    if (has_gap && kept.length >= 2 * strlen(GAP_MARK)) {
        pass_on(streams, stream, SLICE(GAP_MARK));
        kept = slice_skip(kept, strlen(GAP_MARK));
    }
    pass_on(streams, stream, slice_skip(kept, has_gap ? count_continuation(kept, CONTINUATION_LIMIT) : 0));
    buffer_free(end);
}

void streams_handle(struct streams *streams, const struct pollfd watched[STREAM_COUNT]) {
    if (watched[STDIN_FILENO].revents)
        input_relay(&streams->input, &streams->outside[STDIN_FILENO]);
    for (int stream = STDOUT_FILENO; stream < STREAM_COUNT; stream++)
        if (watched[stream].revents && !output_relay(&streams->outputs[stream], &streams->outside[stream]))
            relay_output(streams, stream);
}

void streams_note_signal(struct streams *streams, int number) {
    streams->passed_signals |= UINT64_C(1) << number;
}

void streams_note_end(struct streams *streams, int exit_code, bool is_cut_short) {
    bool is_signalled = false;
    for (int number = 1; number <= SIGSYS; number++)
        is_signalled |= streams->passed_signals >> number & 1 && exit_code == exit_status_of(number);
    for (int stream = STDOUT_FILENO; stream < STREAM_COUNT; stream++) {
        streams->outputs[stream].is_impatient = is_signalled || is_cut_short;
        if (is_signalled && streams->outputs[stream].is_stalled)
            descriptor_close(&streams->outside[stream]);
    }
}

/* Only what is in a pipe by now is read, since a process in the background may go on writing for ever. */
void streams_drain(struct streams *streams) {
    descriptor_close(&streams->inside[STDOUT_FILENO]);
    descriptor_close(&streams->inside[STDERR_FILENO]);
    for (int stream = STDOUT_FILENO; stream < STREAM_COUNT; stream++) {
        int left = 0;
        if (streams->outside[stream] >= 0)
            ioctl(streams->outside[stream], FIONREAD, &left);
        for (size_t count = 1; left > 0 && count; left -= (int)count)
            count = relay_output(streams, stream);
    }
    for (int stream = STDOUT_FILENO; stream < STREAM_COUNT; stream++)
        output_flush(&streams->outputs[stream], &streams->outside[stream]);
}

bool streams_close(struct streams *streams) {
    input_close(&streams->input, streams->inside[STDIN_FILENO]);
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        pass_on_end(streams, stream);
        output_flush(&streams->outputs[stream], &streams->outside[stream]);
        descriptor_close(&streams->inside[stream]);
        descriptor_close(&streams->outside[stream]);
    }
    return !streams->input.is_lost && !streams->outputs[STDOUT_FILENO].is_lost &&
           !streams->outputs[STDERR_FILENO].is_lost;
}
