#include "init/supervisor.h"

#include "base/system.h"

#include <limits.h>
#include <sys/wait.h>

static struct job *job_of(struct list *link) {
    return CONTAINER_OF(link, struct job, link);
}

bool supervisor_open(struct supervisor *supervisor, enum init_role role) {
    *supervisor = (struct supervisor){.signals = watched_signals()};
    if (role == INIT_GUEST)
        sigaddset(&supervisor->signals, SIGNAL_TIME_IS_UP);
    return sigprocmask(SIG_BLOCK, &supervisor->signals, NULL) == 0;
}

bool supervisor_start_job(struct supervisor *supervisor, struct job *job, struct error *error) {
    if (!job_start(job, error))
        return false;
    list_append(&supervisor->jobs, &job->link);
    return true;
}

static struct timespec time_to_next_deadline(const struct supervisor *supervisor) {
    uint64_t now = clock_now();
    uint64_t next = now + INT_MAX;
    list_each (link, &supervisor->jobs)
        if (job_of(link)->deadline < next)
            next = job_of(link)->deadline;
    uint64_t left = next > now ? next - now : 0;
    return (struct timespec){.tv_sec = (time_t)(left / 1000), .tv_nsec = (long)(left % 1000 * 1000000)};
}

/* A signal to init is meant for the whole sandbox. */
static void handle_signal(const struct supervisor *supervisor, const siginfo_t *received) {
    int number = received->si_signo;
    /* These two come from the launcher when it is suspended and resumed, or else from the terminal. */
    if ((number == SIGTSTP || number == SIGCONT) && received->si_code != SI_KERNEL) {
        kill(-1, number == SIGTSTP ? SIGSTOP : SIGCONT);
        return;
    }
    list_each (link, &supervisor->jobs) {
        if (number == SIGNAL_TIME_IS_UP)
            job_of(link)->deadline = 0;
        else
            job_pass_signal(job_of(link), number);
    }
}

static void reap_children(const struct supervisor *supervisor) {
    int status = 0;
    for (pid_t changed = 0; (changed = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;)
        list_each (link, &supervisor->jobs)
            if (job_of(link)->leader == changed)
                job_note_status(job_of(link), status);
}

static void check_jobs(const struct supervisor *supervisor) {
    list_each (link, &supervisor->jobs) {
        job_check_deadline(job_of(link), list_first(&supervisor->jobs) == list_last(&supervisor->jobs));
        if (job_of(link)->state == JOB_ENDED)
            list_remove(link);
    }
}

void supervisor_run(struct supervisor *supervisor) {
    while (list_first(&supervisor->jobs)) {
        struct timespec patience = time_to_next_deadline(supervisor);
        siginfo_t received;
        int number = sigtimedwait(&supervisor->signals, &received, &patience);
        if (number > 0 && number != SIGCHLD)
            handle_signal(supervisor, &received);
        reap_children(supervisor);
        check_jobs(supervisor);
    }
}
