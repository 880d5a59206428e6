/* One run of `netpolicy cp`: a built-in command in the sandbox, with a pipe to it or from it. */
#pragma once

#include "netpolicy/client/execution.h"

#include <sys/stat.h>

/* What a process at either end says. It is kept until the end, and is shown only as text. */
struct remarks {
    int pipe; /* or -1 */
    struct buffer text;
    size_t dropped_lines;
};

struct transfer {
    struct arena *arena;
    const char *sandbox;
    const char *inside_path;
    const char *host_path; /* NULL for standard input or output */
    bool takes_all;
    uint64_t most_bytes; /* 0 for the default */

    struct execution execution;
    guarded_path_vector guarded;
    int stream; /* our end */
    struct remarks from_sandbox;
    struct remarks from_receiver;
};

/* Call transfer_close() after a failure too. */
bool transfer_open(struct transfer *transfer, struct error *error);
/* The stream becomes the command's standard input or output, as `which` says. */
bool transfer_start(struct transfer *transfer, const char *const *command, int which, struct error *error);
/* Closes our end of the stream, and waits for the command's end and for all remarks. */
void transfer_await(struct transfer *transfer);
/* Shows what the sandbox said. Fails if the command did. */
bool transfer_conclude(struct transfer *transfer, struct error *error);
void transfer_close(struct transfer *transfer);

/* Logs each line. With `failure`, the last one goes there instead. */
void remarks_show(struct remarks *remarks, const char *speaker, struct error *failure);
/* The name that cp -r would give it in a folder, or "." if its content is meant. */
const char *transfer_source_name(struct arena *arena, const char *path);
