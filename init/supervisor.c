#include "init/supervisor.h"

#include "base/process.h"
#include "base/system.h"

#include <limits.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WATCH_SIGNALS,
    WATCH_LAUNCHER,
    WATCH_SINKS,
    WATCH_COUNT,
};

static struct job *job_of(struct list *link) {
    return CONTAINER_OF(link, struct job, link);
}

bool supervisor_open(struct supervisor *supervisor, enum init_role role) {
    sigset_t signals = watched_signals();
    if (role == INIT_GUEST)
        sigaddset(&signals, SIGNAL_TIME_IS_UP);
    return sigprocmask(SIG_BLOCK, &signals, NULL) == 0 &&
           (supervisor->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)) >= 0;
}

static int time_to_next_deadline(const struct supervisor *supervisor) {
    uint64_t now = clock_now();
    uint64_t next = supervisor->first->deadline;
    list_each (link, &supervisor->later.jobs)
        if (job_of(link)->state != JOB_ENDED && job_of(link)->deadline < next)
            next = job_of(link)->deadline;
    return next <= now ? 0 : (int)(next - now < INT_MAX ? next - now : INT_MAX);
}

static void reap_children(const struct supervisor *supervisor) {
    int status = 0;
    struct rusage used;
    for (pid_t changed = 0; (changed = wait4(-1, &status, WNOHANG | WUNTRACED, &used)) > 0;) {
        if (supervisor->first->leader == changed)
            job_note_status(supervisor->first, status, &used);
        list_each (link, &supervisor->later.jobs)
            if (job_of(link)->leader == changed)
                job_note_status(job_of(link), status, &used);
    }
}

static void handle_signal(const struct supervisor *supervisor) {
    struct signalfd_siginfo received;
    if (read(supervisor->signals, &received, sizeof received) != sizeof received)
        return;
    int number = (int)received.ssi_signo;
    if (number == SIGCHLD)
        reap_children(supervisor);
    /* These two come from the launcher when it is suspended and resumed, or else from the terminal. A guest
     * gets only the terminal's, which gVisor does not mark as the kernel's. */
    else if ((number == SIGTSTP || number == SIGCONT) && received.ssi_code != SI_KERNEL &&
             supervisor->first->role != INIT_GUEST)
        kill(-1, number == SIGTSTP ? SIGSTOP : SIGCONT);
    else if (number == SIGNAL_TIME_IS_UP)
        supervisor->first->deadline = 0;
    else
        job_pass_signal(supervisor->first, number);
}

void supervisor_run(struct supervisor *supervisor, struct job *first, int channel) {
    struct later_jobs *later = &supervisor->later;
    struct pollfd watched[WATCH_COUNT];
    later->first = supervisor->first = first;
    later->launcher = channel;
    later->sinks.watcher = -1;
    process_allow_most_files();
    while (first->state != JOB_ENDED) {
        watched[WATCH_SIGNALS] = (struct pollfd){supervisor->signals, POLLIN};
        watched[WATCH_LAUNCHER] =
            (struct pollfd){later->launcher, POLLIN | (later->has_unsent ? POLLOUT : 0)};
        watched[WATCH_SINKS] = (struct pollfd){later->sinks.watcher, POLLIN};
        poll(watched, WATCH_COUNT, time_to_next_deadline(supervisor));
        if (watched[WATCH_SINKS].revents)
            sinks_handle(&later->sinks);
        if (watched[WATCH_SIGNALS].revents)
            handle_signal(supervisor);
        if (watched[WATCH_LAUNCHER].revents & ~POLLOUT)
            later_jobs_hear(later);
        job_check_deadline(first);
        list_each (link, &later->jobs)
            job_check_deadline(job_of(link));
        later_jobs_report(later);
    }
}
