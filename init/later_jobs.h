/* The jobs that the launcher asks for while the sandbox runs. Init never waits for the launcher: what cannot
 * be sent yet stays in the list, so the two cannot block each other. */
#pragma once

#include "init/job.h"
#include "init/sinks.h"

struct later_jobs {
    const struct job *first;
    int launcher; /* -1 if there is none, or it has gone */
    bool has_unsent;
    struct list jobs;     /* those whose end has not been reported */
    struct buffer owners; /* answers to CONTROL_FIND_OWNER that are still to be sent, each a uint64_t */
    struct sinks sinks;
};

/* Acts on the launcher's next message. */
void later_jobs_hear(struct later_jobs *later);
/* Tells the launcher of sockets' owners, of new terminals and of jobs that have ended, and forgets those
 * jobs. */
void later_jobs_report(struct later_jobs *later);
