/* Init's loop: it reaps every child, passes signals on, hears the launcher, and keeps the time limit of each
 * job. */
#pragma once

#include "init/later_jobs.h"

struct supervisor {
    int signals;
    struct job *first;
    struct later_jobs later;
};

/* Blocks the signals that the loop waits for. */
bool supervisor_open(struct supervisor *supervisor, enum init_role role);
/* Returns when the first job, which has been started, has ended. The caller must be process 1, since this
 * signals every other process. Later jobs are asked for on `channel`, unless it is -1. */
void supervisor_run(struct supervisor *supervisor, struct job *first, int channel);
