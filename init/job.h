/* A job is one command that init runs, with everything that belongs to it. */
#pragma once

#include "base/list.h"
#include "init/protocol.h"

enum {
    JOB_STREAM_COUNT = 3,
    SIGNAL_TIME_IS_UP = SIGALRM, /* from the init around gVisor to the guest's */
};

/* Whoever makes a job fills in the members down to `launcher`, and owns what they refer to. */
struct job {
    enum init_role role;
    struct job_orders orders;
    char **words;
    struct slice environment; /* assignments, each with a NUL behind it */
    int streams[JOB_STREAM_COUNT];
    int access_rules; /* a Landlock ruleset, or -1 */
    int launcher;     /* the socket that is told of a stop and of a time-out, or -1 */

    struct list link;
    pid_t leader; /* the command's own process, whose id is also that of its process group */
    enum {
        JOB_RUNNING,
        JOB_TIMED_OUT, /* its processes have been asked to end, and have until `deadline` to do so */
        JOB_ENDED,
    } state;
    uint64_t deadline;
    int exit_status; /* once it has ended */
};

/* Does not wait for the exec. If that fails, the job says why on its own standard error and exits with
 * EXIT_NOT_FOUND or EXIT_CANNOT_RUN. */
bool job_start(struct job *job, struct error *error);
void job_pass_signal(const struct job *job, int number);
/* Takes what waitpid() reported of the leader. */
void job_note_status(struct job *job, int wait_status);
/* Enforces the time limit. A job that `is_alone` in the sandbox owns every process there, also those that
 * have left its process group. */
void job_check_deadline(struct job *job, bool is_alone);
