/* One of a session's commands, with its pipes. Nothing here waits for the command. */
#pragma once

#include "base/list.h"
#include "netpolicy/client/execution.h"

enum {
    CALL_POLL_COUNT = STREAM_COUNT + 1
};

struct call {
    struct list link;
    struct arena arena; /* for all that the creator sets */
    /* The creator sets these. */
    struct slice id; /* as JSON */
    struct execution_request request;
    uint64_t output_cap; /* for each output, if the sandbox's limit is not lower; or 0 */
    bool is_raw;         /* neither limit applies */
    bool expects_input;  /* more may be added to `input`; otherwise the pipe closes after it */
    void *context;

    struct buffer input; /* not yet in the pipe */
    bool is_started;
    bool is_cancelled;
    struct streams streams; /* the creator may take output away from `captured` as it comes */
    struct execution execution;
};

struct call *call_new(struct slice id);
/* A failure counts as the call's end. */
void call_start(struct call *call, const char *sandbox);
/* Without `wants_output`, the command blocks once its pipes are full. */
void call_prepare(const struct call *call, bool wants_output, struct pollfd watched[CALL_POLL_COUNT]);
void call_handle(struct call *call, const struct pollfd watched[CALL_POLL_COUNT]);
/* Writes as much of `input` as the pipe takes. Input that nobody can read any more is dropped. */
void call_feed(struct call *call);
void call_cancel(struct call *call);
/* Once the execution has ended: moves the rest of the output into its result, and completes its lines. */
void call_collect(struct call *call);
void call_free(struct call *call);
