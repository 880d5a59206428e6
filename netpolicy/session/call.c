#include "netpolicy/session/call.h"

#include "init/protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WATCH_DOOR = STREAM_COUNT
};

struct call *call_new(struct slice id) {
    struct call *call = memory_new(sizeof *call);
    call->id = (struct slice){arena_copy(&call->arena, id.data, id.length), id.length};
    call->streams = STREAMS_NONE;
    call->execution = (struct execution){.door = -1, .terminal = -1};
    return call;
}

static bool start(struct call *call, const char *sandbox, struct error *error) {
    struct streams *streams = &call->streams;
    if (!execution_open(&call->execution, sandbox, error) || !streams_open_pipes(streams, error))
        return false;
    streams_plan(streams, true, call->is_raw ? UNLIMITED : call->execution.most_output);
    if (!call->is_raw && call->output_cap && (!streams->limit || streams->limit > call->output_cap))
        streams->limit = call->output_cap;
    memcpy(call->request.streams, streams->inside, sizeof streams->inside);
    return execution_start(&call->execution, &call->request, error);
}

void call_start(struct call *call, const char *sandbox) {
    struct error error;
    call->is_started = true;
    if (!start(call, sandbox, &error))
        execution_fail(&call->execution, EXIT_SETUP_FAILED, error.text);
    descriptor_close(&call->streams.inside[STDIN_FILENO]);
    call_feed(call);
}

void call_prepare(const struct call *call, bool wants_output, struct pollfd watched[CALL_POLL_COUNT]) {
    const int *pipes = call->streams.outside;
    watched[STDIN_FILENO] = (struct pollfd){buffer_length(&call->input) ? pipes[STDIN_FILENO] : -1, POLLOUT};
    for (int stream = STDOUT_FILENO; stream < STREAM_COUNT; stream++)
        watched[stream] = (struct pollfd){wants_output ? pipes[stream] : -1, POLLIN};
    watched[WATCH_DOOR] = (struct pollfd){wants_output ? call->execution.door : -1, POLLIN};
}

void call_feed(struct call *call) {
    int *pipe = &call->streams.outside[STDIN_FILENO];
    struct slice unsent = buffer_slice(&call->input);
    if (!call->is_started)
        return;
    if (unsent.length) {
        ssize_t count = write(*pipe, unsent.data, unsent.length);
        buffer_consume(&call->input, count >= 0 ? (size_t)count : errno == EAGAIN ? 0 : unsent.length);
    }
    buffer_free_if_empty(&call->input);
    if (!buffer_length(&call->input) && !call->expects_input)
        descriptor_close(pipe);
}

void call_handle(struct call *call, const struct pollfd watched[CALL_POLL_COUNT]) {
    if (watched[STDIN_FILENO].revents)
        call_feed(call);
    streams_handle(&call->streams, (struct pollfd[]){{-1}, watched[STDOUT_FILENO], watched[STDERR_FILENO]});
    if (watched[WATCH_DOOR].revents)
        execution_hear(&call->execution);
}

void call_cancel(struct call *call) {
    if (!call->is_started)
        execution_fail(&call->execution, exit_status_of(SIGKILL),
                       "the command was cancelled before it started");
    else if (!call->is_cancelled)
        execution_cancel(&call->execution);
    call->is_cancelled = true;
}

void call_collect(struct call *call) {
    buffer_free(&call->input);
    execution_collect(&call->execution, &call->streams);
}

void call_free(struct call *call) {
    list_remove(&call->link);
    execution_close(&call->execution);
    buffer_free(&call->input);
    arena_free(&call->arena);
    free(call);
}
