#include "netpolicy/transfer/transfer.h"

#include "base/file.h"
#include "init/protocol.h"
#include "netpolicy/sandbox/guarded_paths.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum {
    REMARKS_LIMIT = 256 * 1024,
    STREAM_CAPACITY = 1024 * 1024,
};

bool transfer_open(struct transfer *transfer, struct error *error) {
    transfer->stream = transfer->from_sandbox.pipe = transfer->from_receiver.pipe = -1;
    return execution_open(&transfer->execution, transfer->sandbox, error) &&
           guarded_paths_ask(transfer->arena, transfer->execution.door, &transfer->guarded, error);
}

/* Gives the sandbox's end, or -1. */
static int open_pipe(bool is_input, int *ours) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *ours = ends[is_input];
    return ends[!is_input];
}

bool transfer_start(struct transfer *transfer, const char *const *command, int which, struct error *error) {
    AUTO_CLOSE int unused = -1;
    AUTO_CLOSE int stream = open_pipe(which == STDIN_FILENO, &transfer->stream);
    AUTO_CLOSE int other = open_pipe(which != STDIN_FILENO, &unused);
    AUTO_CLOSE int errors = open_pipe(false, &transfer->from_sandbox.pipe);
    if (stream < 0 || other < 0 || errors < 0)
        return fail(error, "cannot make a pipe: %m");
    fcntl(stream, F_SETPIPE_SZ, STREAM_CAPACITY); /* it is only slower if that is refused */
    struct execution_request request = {.command = command, .streams = {other, other, errors}};
    request.streams[which] = stream;
    return execution_start(&transfer->execution, &request, error);
}

static void hear(struct remarks *remarks) {
    char piece[4096];
    ssize_t count = read(remarks->pipe, piece, sizeof piece);
    if (count <= 0) {
        descriptor_close(&remarks->pipe);
        return;
    }
    buffer_append(&remarks->text, (struct slice){piece, (size_t)count});
    /* The oldest go, since the last line has the reason for a failure. */
    while (buffer_length(&remarks->text) > REMARKS_LIMIT) {
        struct slice rest = buffer_slice(&remarks->text);
        slice_take_until(&rest, '\n');
        buffer_consume(&remarks->text, buffer_length(&remarks->text) - rest.length);
        remarks->dropped_lines++;
    }
}

void transfer_await(struct transfer *transfer) {
    struct execution *execution = &transfer->execution;
    descriptor_close(&transfer->stream);
    while (!execution->has_ended || transfer->from_sandbox.pipe >= 0 || transfer->from_receiver.pipe >= 0) {
        struct pollfd watched[] = {{execution->has_ended ? -1 : execution->door, POLLIN},
                                   {transfer->from_sandbox.pipe, POLLIN},
                                   {transfer->from_receiver.pipe, POLLIN}};
        poll(watched, COUNT_OF(watched), -1);
        if (watched[0].revents)
            execution_hear(execution);
        if (watched[1].revents)
            hear(&transfer->from_sandbox);
        if (watched[2].revents)
            hear(&transfer->from_receiver);
    }
}

void remarks_show(struct remarks *remarks, const char *speaker, struct error *failure) {
    if (remarks->dropped_lines)
        log_line("%s%zu more were left out than these", speaker, remarks->dropped_lines);
    for (struct slice rest = buffer_slice(&remarks->text); rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        slice_take_prefix(&line, SLICE("netpolicy: "));
        if (failure && !rest.length)
            error_set(failure, "%s%.*s", speaker, SLICE_ARGS(line));
        else
            log_line("%s%.*s", speaker, SLICE_ARGS(line));
    }
}

bool transfer_conclude(struct transfer *transfer, struct error *error) {
    int status = transfer->execution.result.exit_code;
    const char *speaker = arena_format(transfer->arena, "in %s: ", transfer->sandbox);
    error_set(error, "%sthe copy was ended with status %d", speaker, status);
    remarks_show(&transfer->from_sandbox, speaker, status && status < EXIT_REFUSED ? error : NULL);
    return !status;
}

void transfer_close(struct transfer *transfer) {
    descriptor_write(STDERR_FILENO, buffer_slice(&transfer->execution.lines));
    descriptor_close(&transfer->stream);
    descriptor_close(&transfer->from_sandbox.pipe);
    descriptor_close(&transfer->from_receiver.pipe);
    buffer_free(&transfer->from_sandbox.text);
    buffer_free(&transfer->from_receiver.text);
    execution_close(&transfer->execution);
}

const char *transfer_source_name(struct arena *arena, const char *path) {
    const char *name = path_last_name(arena, path);
    return strcmp(name, "..") == 0 || strcmp(name, "/") == 0 ? "." : name;
}
