/* A job is one command that init runs, with everything that belongs to it. The sandbox lasts as long as its
 * first job. Later ones come from `netpolicy exec`, and get the first one's limits, access rules and
 * environment. */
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
    uint64_t serial; /* 0 for the first job */
    struct job_orders orders;
    char **words;
    struct slice environment;       /* assignments, each with a NUL behind it */
    struct slice added_environment; /* the same, set after those */
    const char *working_directory;  /* NULL for init's */
    int streams[JOB_STREAM_COUNT];
    int master;  /* of a later job's terminal, while init has it; else -1 */
    int visitor; /* the socket to which a guest relays that terminal, or -1 */
    uint32_t ignored_signals;
    struct {
        uint64_t open_files; /* the soft limit, which init then raises for itself */
        uint32_t ignored_signals;
    } inherited;  /* by init; starting the first job fills this in */
    int launcher; /* the socket that is told of a stop and of a time-out, or -1 */

    struct list link;
    pid_t
        leader; /* the command's own process, whose id is also that of its process group; 0 if it has none */
    pid_t session; /* of a later job */
    uint64_t mark; /* the serial that its processes carry */
    enum {
        JOB_RUNNING,
        JOB_ENDING, /* its processes have been asked to end, and have until `deadline` to do so */
        JOB_KILLED, /* init waits until `deadline` for the last of them to go */
        JOB_ENDED,
    } state;
    uint64_t deadline;
    struct job_ending ending;
};

/* Does not wait for the exec. If that fails, the job says why on its own standard error and exits with
 * EXIT_NOT_FOUND or EXIT_CANNOT_RUN. */
bool job_start(struct job *job, struct error *error);
void job_pass_signal(struct job *job, int number);
/* Takes what wait4() reported of the leader. */
void job_note_status(struct job *job, int wait_status, const struct rusage *used);
/* Begins to end all of its processes. The first job owns every process in the sandbox. */
void job_cancel(struct job *job);
/* Enforces the time limit, and carries on what job_cancel() began. */
void job_check_deadline(struct job *job);
