/* Running the caller's git on the host. It gets none of the caller's variables but those that say where its
 * settings are. It runs no hook and no file monitor, fetches nothing, and takes objects as they are stored.
 */
#pragma once

#include "base/capture.h"
#include "base/process.h"

struct git_call {
    const char *folder;
    const char *const *arguments; /* after "git"; ends with NULL */
    const char *const *variables; /* more NAME=VALUE, which come first; ends with NULL, or is NULL */
    struct slice input;
    int input_file;        /* if it is above 2, in place of `input` */
    int output_file;       /* if it is above 2, in place of the buffer */
    struct identity owner; /* when root calls, it runs as this user */
    uint64_t limit_ms;     /* 0 means ten minutes */
};

struct git_run {
    struct capture capture;
    int errors;
    uint64_t limit_ms;
};

#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The first git on the caller's PATH that is not below the working directory, or NULL if there is none. */
const char *git_program(void);
void git_program_set(const char *path);

/* Adds to Landlock rules what git needs in order to start. */
bool git_allow_running(int rules, struct error *error);

/* False unless it exits with 0; the error then has what git said. `output` may be NULL. */
bool git_run(const struct git_call *call, struct buffer *output, struct error *error);
/* git_run() in two steps, so that several gits can run at once. Afterwards `capture.status` is the wait
 * status. */
bool git_start(struct git_run *run, const struct git_call *call, struct error *error);
bool git_finish(struct git_run *run, struct buffer *output, struct error *error);
