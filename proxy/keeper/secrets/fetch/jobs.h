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
    const struct policy *policy;     /* stays loaded meanwhile */
    const atomic_bool *is_vital;     /* NULL if it always is */
    /* Private. */
    struct jobs *jobs;
    struct list link;
    pthread_t thread;
};

struct jobs *jobs_new(struct event_base *base, struct error *error); /* NULL on error */
/* Beyond a number at once, it waits its turn. */
void jobs_start(struct jobs *jobs, struct job *job);
/* Frees the policy once no job uses it. */
void jobs_retire_policy(struct jobs *jobs, struct policy *policy);
/* Waits briefly, and longer for vital jobs. False if some will not end. */
bool jobs_drain(struct jobs *jobs);
void jobs_free(struct jobs *jobs);
