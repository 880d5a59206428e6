#include "netpolicy/copy/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum {
    THREAD_LIMIT = 8,
    JOBS_FOR_A_THREAD = 4,
};

struct work {
    size_t count;
    parallel_job *job;
    void *context;
    struct error *error;
    atomic_size_t next;
    atomic_bool has_failed;
};

static void *take_jobs(void *context) {
    struct work *work = context;
    struct error error;
    for (size_t index = 0; !work->has_failed && (index = work->next++) < work->count;)
        if (!work->job(work->context, index, &error) && !atomic_exchange(&work->has_failed, true))
            *work->error = error;
    return NULL;
}

bool parallel_run(size_t count, parallel_job *job, void *context, struct error *error) {
    struct work work = {.count = count, .job = job, .context = context, .error = error};
    cpu_set_t processors;
    size_t wanted = sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
    pthread_t threads[THREAD_LIMIT - 1];
    size_t started = 0;
    while (started < COUNT_OF(threads) && started + 1 < wanted && (started + 1) * JOBS_FOR_A_THREAD < count &&
           pthread_create(&threads[started], NULL, take_jobs, &work) == 0)
        started++;
    take_jobs(&work);
    while (started)
        pthread_join(threads[--started], NULL);
    return !work.has_failed;
}
