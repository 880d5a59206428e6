#include "proxy/keeper/secrets/fetch/jobs.h"

#include "base/system.h"
#include "conf/load.h"
#include "proxy/common/event/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    THREAD_LIMIT = 64,
    STACK_SIZE = 1024 * 1024,
    PATIENCE_MS = 1 * SECONDS,
    VITAL_PATIENCE_MS = 20 * SECONDS,
    DRAIN_STEP_MS = 50,
};

struct retired {
    struct list link;
    struct policy *policy;
};

struct jobs {
    int finished[2]; /* a pipe of the jobs whose threads are done */
    struct event *readable;
    struct list running;
    struct list waiting;
    size_t running_count;
    struct list retired;
};

static struct job *job_of(struct list *link) {
    return CONTAINER_OF(link, struct job, link);
}

static void *run(void *context) {
    struct job *job = context;
    int finished = job->jobs->finished[1];
    job->run(job);
    if (TEMP_FAILURE_RETRY(write(finished, &context, sizeof context)) < 0)
        abort(); /* both ends of the pipe outlive every job */
    return NULL;
}

/* Signals are for the event loop; in the thread they would interrupt its waits. */
static bool start_thread(struct job *job) {
    sigset_t all;
    pthread_attr_t attributes;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    errno = pthread_create(&job->thread, &attributes, run, job);
    pthread_attr_destroy(&attributes);
    return errno == 0;
}

static void start_waiting(struct jobs *jobs) {
    for (struct list *link = NULL;
         jobs->running_count < THREAD_LIMIT && (link = list_first(&jobs->waiting));) {
        if (!start_thread(job_of(link))) {
            log_line("cannot start a thread: %m");
            event_add_after(jobs->readable, 1 * SECONDS);
            return;
        }
        list_append(&jobs->running, link);
        jobs->running_count++;
    }
}

static bool uses(const struct list *jobs, const struct policy *policy) {
    list_each (link, jobs)
        if (job_of(link)->policy == policy)
            return true;
    return false;
}

static void free_retired(struct jobs *jobs) {
    list_each (link, &jobs->retired) {
        struct retired *retired = CONTAINER_OF(link, struct retired, link);
        if (uses(&jobs->running, retired->policy) || uses(&jobs->waiting, retired->policy))
            continue;
        list_remove(link);
        policy_free(retired->policy);
        free(retired);
    }
}

static void on_finished(evutil_socket_t descriptor, short what, void *context) {
    struct jobs *jobs = context;
    void *done = NULL;
    if ((what & EV_READ) && read(descriptor, &done, sizeof done) == sizeof done) {
        struct job *job = done;
        pthread_join(job->thread, NULL);
        list_remove(&job->link);
        jobs->running_count--;
        job->finish(job);
    }
    start_waiting(jobs);
    free_retired(jobs);
}

struct jobs *jobs_new(struct event_base *base, struct error *error) {
    struct jobs *jobs = memory_new(sizeof *jobs);
    if (pipe2(jobs->finished, O_CLOEXEC) < 0) {
        error_set(error, "cannot make a pipe: %m");
        free(jobs);
        return NULL;
    }
    jobs->readable = event_watch(base, jobs->finished[0], EV_READ, on_finished, jobs);
    return jobs;
}

void jobs_start(struct jobs *jobs, struct job *job) {
    job->jobs = jobs;
    list_append(&jobs->waiting, &job->link);
    start_waiting(jobs);
}

void jobs_retire_policy(struct jobs *jobs, struct policy *policy) {
    struct retired *retired = memory_new(sizeof *retired);
    retired->policy = policy;
    list_append(&jobs->retired, &retired->link);
    free_retired(jobs);
}

static bool has_vital(const struct list *jobs) {
    list_each (link, jobs)
        if (!job_of(link)->is_vital || *job_of(link)->is_vital)
            return true;
    return false;
}

bool jobs_drain(struct jobs *jobs) {
    for (uint64_t start = clock_now(); jobs->running_count;) {
        if (clock_now() - start >
            (has_vital(&jobs->running) || has_vital(&jobs->waiting) ? VITAL_PATIENCE_MS : PATIENCE_MS))
            return false;
        if (poll(&(struct pollfd){jobs->finished[0], POLLIN}, 1, DRAIN_STEP_MS) == 1)
            on_finished(jobs->finished[0], EV_READ, jobs);
    }
    return !list_first(&jobs->waiting);
}

void jobs_free(struct jobs *jobs) {
    event_free(jobs->readable);
    descriptor_close(&jobs->finished[0]);
    descriptor_close(&jobs->finished[1]);
    free(jobs);
}
