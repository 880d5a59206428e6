/* One command in a running sandbox, from the visitor's side of the door. Nothing here waits for the command,
 * so one process can have many. `exec`, `cp`, `session` and `mcp` all go through it. */
#pragma once

#include "init/pty.h"
#include "netpolicy/sandbox/door.h"
#include "netpolicy/sandbox/prompt.h"
#include "netpolicy/sandbox/spec.h"

struct execution {
    struct arena arena;
    int door; /* when this is readable, call execution_hear() */
    /* From the launcher's welcome; the sandbox's id is in `result`. */
    const char *description;
    bool has_private_proxy;
    uint64_t most_output;     /* sandbox.max_output as it was set: 0, a size or UNLIMITED */
    struct sandbox_spec spec; /* only the secrets' variables and the placeholders */

    struct prompt *prompt; /* gets the sandbox's questions; if NULL, they are announced */
    uint64_t start_time;
    int terminal;            /* the master, once it has come; else -1 */
    bool has_early_refusals; /* the last message answered execution_ask_refusals() */
    bool has_ended;
    bool has_heard_question;
    struct result result; /* without output, which is the caller's to gather */
    struct buffer lines;  /* for the user, such as why the command could not start */
    const char *failure;  /* why it was not started, or was cut short by the sandbox's end; else NULL */
};

struct execution_request {
    const char *const *command;
    const char *working_directory; /* NULL for the sandbox's, to which a relative one is relative */
    string_vector variables;       /* NAME=VALUE, or NAME for ours */
    uint64_t timeout_ms;           /* 0 for none */
    uint32_t ignored_signals;
    /* The sandbox can keep these, so give it only ends of new pipes, with mode 0666 since it may be another
     * user. With a terminal the first two are -1, and the third may be. */
    int streams[STREAM_COUNT];
    const struct pty_settings *terminal; /* or NULL */
};

/* Call execution_close() after a failure too. */
bool execution_open(struct execution *execution, const char *id_or_name, struct error *error);
bool execution_start(struct execution *execution, const struct execution_request *request,
                     struct error *error);
void execution_signal(const struct execution *execution, int number);
/* Needed only if `terminal` is a socket to a relay. */
void execution_resize(const struct execution *execution, struct winsize size);
/* Ends all of the command's processes. Its end is then heard as any other. */
void execution_cancel(const struct execution *execution);
/* Counts as the command's end, for this reason. */
void execution_fail(struct execution *execution, int exit_code, const char *reason);
/* For a command that goes on. What `result` gets in answer does not come again at the end. */
void execution_ask_refusals(const struct execution *execution);
/* Takes the launcher's next message. A refusal to start and a sandbox that is gone both count as an end, with
 * an exit code and a line that says why. */
void execution_hear(struct execution *execution);
/* For each output, once the command has ended, our copy of its writing end is closed and what it held has
 * been read. If a process in the background can still write to the pipe, the sandbox takes over the reading.
 */
void execution_discard(const struct execution *execution, int reading_end);
/* Once the command has ended: drains and closes its streams as described above, and completes `result` and
 * `lines`. */
void execution_collect(struct execution *execution, struct streams *streams);
/* If the command is still running, this ends all of its processes. */
void execution_close(struct execution *execution);
