/* Init's loop: it reaps every child, passes signals on, and keeps the time limit of each job. */
#pragma once

#include "init/job.h"

struct supervisor {
    sigset_t signals;
    struct list jobs; /* those that have not ended */
};

/* Blocks the signals that the loop waits for. */
bool supervisor_open(struct supervisor *supervisor, enum init_role role);
bool supervisor_start_job(struct supervisor *supervisor, struct job *job, struct error *error);
/* Returns when every job has ended. The caller must be process 1, since this signals every other process. */
void supervisor_run(struct supervisor *supervisor);
