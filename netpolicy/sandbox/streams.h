/* The command's standard streams. Pipes, terminals and unix connections are passed as they are. A file is
 * relayed through a pipe, since its descriptor would let the sandbox reopen it in any mode, or change its
 * mode. So is any other socket, which the sandbox could connect to another peer on the host's network. A
 * command that the sandbox outlasts gets only pipes of ours, since it could otherwise keep the caller's for
 * ever. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "netpolicy/sandbox/input.h"
#include "netpolicy/sandbox/output.h"

#include <poll.h>

enum {
    STREAM_COUNT = 3
};

/* Indexed by stream; -1 where there is no pipe. */
struct streams {
    int inside[STREAM_COUNT];
    int outside[STREAM_COUNT];
    uint64_t limit;   /* bytes for each output, or 0 for no limit; the middle of a longer one is dropped */
    bool is_captured; /* output stays in `captured` */
    bool is_outlasted;
    bool keeps_sockets; /* none is passed as it is, since gVisor shuts down those that it had */
    bool has_terminal;  /* which takes the place of each stream that is a terminal */
    struct input input;
    struct output outputs[STREAM_COUNT];
    struct buffer captured[STREAM_COUNT];
    uint64_t received[STREAM_COUNT];
    uint64_t passed[STREAM_COUNT]; /* how much of the output's start has been passed on */
    struct buffer
        ends[STREAM_COUNT]; /* the newest bytes beyond that start, held back until the output ends */
    bool is_truncated;
    uint64_t passed_signals; /* a bit for each number */
};

#define STREAMS_NONE ((struct streams){.inside = {-1, -1, -1}, .outside = {-1, -1, -1}})

/* Decides on the limit and the terminal. `most_output` is sandbox.max_output as it was set. */
void streams_plan(struct streams *streams, bool is_captured, uint64_t most_output);
/* `for_another_user`: the sandbox does not run as the caller. */
bool streams_open(struct streams *streams, bool for_another_user, struct error *error);
/* A new pipe for each stream, whatever ours are. The caller writes the input itself. */
bool streams_open_pipes(struct streams *streams, struct error *error);
/* Returns the command's input, for a gVisor guest, which sees it as another user's. */
int streams_share_input(const struct streams *streams);
/* In the sandbox's first process. */
bool streams_adopt(const struct streams *streams, struct error *error);

void streams_prepare(const struct streams *streams, struct pollfd watched[STREAM_COUNT]);
void streams_handle(struct streams *streams, const struct pollfd watched[STREAM_COUNT]);
void streams_note_signal(struct streams *streams, int number); /* that we pass on */
/* Once the command has ended. If it died of a signal that we passed on, it would not have waited for a
 * stalled reader, so we do not. If it was cut short, as by a time limit, we wait only a little. */
void streams_note_end(struct streams *streams, int exit_code, bool is_cut_short);
/* Once the command has ended: passes on what it wrote. */
void streams_drain(struct streams *streams);
/* Writes out what is left, and seeks standard input back over what the command did not read. False, after
 * logging why, if input or output was lost. */
bool streams_close(struct streams *streams);
