/* Running a program of the caller's, with no shell, for what it prints. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

struct capture {
    const char *name;
    pid_t pid;
    int output;
    int status; /* its wait status, once it has finished */
};

/* The program is looked up on PATH and gets our environment. `folder` may be NULL. */
bool capture_start(struct capture *capture, const char *const *arguments, const char *folder,
                   struct error *error);

struct capture_setup {
    const char *folder;       /* or NULL */
    char *const *environment; /* in place of ours */
    int input;                /* -1 in these three means no input, output to our pipe, and errors discarded */
    int output;
    int errors;
    bool takes_real_ids; /* it runs as our real user and group, not our effective ones */
};

bool capture_start_with(struct capture *capture, const char *const *arguments,
                        const struct capture_setup *setup, struct error *error);
/* Appends the program's standard output. Returns false, and kills the program and its children, unless it
 * exits with 0 in time. */
bool capture_finish(struct capture *capture, uint64_t limit_ms, size_t size_limit, struct buffer *output,
                    struct error *error);
