/* Work that blocks, each piece on a thread of its own, so that a slow store holds up nothing else. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "conf/model/policy.h"

#include <event2/event.h>
#include <pthread.h>
#include <stdatomic.h>

struct job {
    void (*run)(struct job *job);    /* on its thread */
    void (*finish)(struct job *job); /* afterwards, on the loop */
    const struct policy *policy;     /* is not freed until the job has finished */
    const atomic_bool *is_vital;     /* whether jobs_drain() waits long for it; NULL means yes */
    /* The rest are private to jobs.c. */
    struct jobs *jobs;
    struct list link;
    pthread_t thread;
};

struct jobs *jobs_new(struct event_base *base, struct error *error); /* NULL on error */
/* Starts the job, or queues it if too many are running. */
void jobs_start(struct jobs *jobs, struct job *job);
/* Frees the policy once no job uses it. */
void jobs_retire_policy(struct jobs *jobs, struct policy *policy);
/* Waits for all jobs to finish: briefly, or longer while a vital one is left. Returns false if some have
 * not. */
bool jobs_drain(struct jobs *jobs);
void jobs_free(struct jobs *jobs);
