/* Spreads work on many files over the processors. */
#pragma once

#include "base/error.h"

typedef bool parallel_job(void *context, size_t index, struct error *error);

/* Runs the job for each index below `count`, until one fails. No thread is left when it returns. A job must
 * start no program, since that changes every thread's ids. */
bool parallel_run(size_t count, parallel_job *job, void *context, struct error *error);
