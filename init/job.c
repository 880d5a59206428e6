#include "init/job.h"

#include "base/system.h"
#include "init/builtin_table.h"
#include "init/courier.h"
#include "init/guest_kernel.h"
#include "init/members.h"
#include "init/session_leader.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE_MS = 2 * SECONDS,
    EVERY_PROCESS = -1, /* for kill() */
    NO_SESSION = INT_MAX,
};

static bool lower_limit(int resource, uint64_t most) {
    struct rlimit limit;
    if (!most)
        return true;
    if (getrlimit(resource, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max = most < limit.rlim_max ? most : limit.rlim_max;
    return setrlimit(resource, &limit) == 0;
}

static bool restore_soft_limit(int resource, uint64_t original) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return false;
    limit.rlim_cur = original < limit.rlim_max ? original : limit.rlim_max;
    return setrlimit(resource, &limit) == 0;
}

static void set_ignored_signals(const struct job *job) {
    for (int number = 1; number <= SIGSYS; number++)
        if ((job->ignored_signals ^ job->inherited.ignored_signals) >> number & 1)
            signal(number, job->ignored_signals >> number & 1 ? SIG_IGN : SIG_DFL);
}

static bool take_streams(const struct job *job) {
    for (int stream = 0; stream < JOB_STREAM_COUNT; stream++)
        if (dup2(job->streams[stream], stream) < 0)
            return false;
    return true;
}

/* runsc stays in the background, so that the terminal's signals come to init, which passes them to the guest.
 */
static bool enter_own_group(const struct job *job) {
    return enter_new_group(job->orders.has_terminal && job->role != INIT_AROUND_GVISOR);
}

/* A later job has a session of its own, so that it cannot reach another job's terminal as /dev/tty. */
static bool enter_own_session(const struct job *job) {
    members_join(job->serial);
    return setsid() >= 0 && (!job->orders.has_terminal || (ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0 &&
                                                           session_leader_fork(job->master, job->visitor)));
}

static void set_variables(struct slice assignments) {
    while (assignments.length)
        putenv((char *)slice_take_until(&assignments, 0).data);
}

static void enter_folder(const char *path) {
    char *entered = chdir(path) == 0 ? getcwd(NULL, 0) : NULL;
    if (!entered || setenv("PWD", entered, true) < 0) {
        log_line("cannot enter %s: %m", path);
        _exit(EXIT_SETUP_FAILED);
    }
    free(entered);
}

/* Returns only on failure, with errno set. */
static void become_command(const struct job *job) {
    const struct job_orders *orders = &job->orders;
    sigset_t none;
    sigemptyset(&none);
    umask(orders->umask);
    set_ignored_signals(job);
    set_variables(job->environment);
    set_variables(job->added_environment);
    if (!take_streams(job) || !(job->serial ? enter_own_session(job) : enter_own_group(job)) ||
        sigprocmask(SIG_SETMASK, &none, NULL) < 0 || !restore_soft_limit(RLIMIT_CORE, orders->core_limit) ||
        !restore_soft_limit(RLIMIT_NOFILE, job->inherited.open_files) ||
        !lower_limit(RLIMIT_NPROC, orders->most_processes) ||
        !lower_limit(RLIMIT_NOFILE, orders->most_files) || !lower_limit(RLIMIT_DATA, orders->most_data))
        return;
    if (job->working_directory)
        enter_folder(job->working_directory);
    /* No exec parts a built-in command from init's descriptors. gVisor refuses a higher end. */
    if (close_range(JOB_STREAM_COUNT, INT_MAX, 0) < 0)
        return;
    builtin_run(job->words);
    execvp(job->words[0], job->words);
}

_Noreturn static void exit_with_reason(const struct job *job, int cause) {
    bool is_missing = cause == ENOENT || cause == ENOTDIR;
    bool is_on_image = getuid() == 0;
    /* The exit status must tell the cause even if the message cannot be written. */
    signal(SIGPIPE, SIG_IGN);
    log_line("cannot run %s: %s%s", job->words[0], strerror(cause),
             is_missing && !is_on_image
                 ? " (the sandbox sees only the system's folders and what --ro and --rw add)"
                 : "");
    _exit(is_missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static void note_inherited(struct job *first) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    first->inherited.open_files = files.rlim_cur;
    first->inherited.ignored_signals = first->ignored_signals = ignored_signals();
}

static bool end_leftovers(struct job *job, struct error *error) {
    if (!slice_to_number(slice_of(job->words[1]), job->serial - 1, &job->mark) || !job->mark || job->words[2])
        return fail(error, END_COMMAND " takes the serial of an earlier command");
    job->session = NO_SESSION;
    job_cancel(job);
    return true;
}

bool job_start(struct job *job, struct error *error) {
    job->state = JOB_RUNNING;
    job->deadline = job->orders.timeout_ms ? clock_now() + job->orders.timeout_ms : UINT64_MAX;
    if (!job->serial)
        note_inherited(job);
    if (!job->serial && strcmp(job->words[0], STAY_COMMAND) == 0)
        return true;
    if (job->serial && strcmp(job->words[0], END_COMMAND) == 0)
        return end_leftovers(job, error);
    job->mark = job->serial;
    pid_t leader = fork();
    if (leader < 0)
        return fail(error, "cannot start the command: %m");
    if (leader == 0) {
        become_command(job);
        exit_with_reason(job, errno);
    }
    /* Both processes make the group, so that it exists whichever of them runs first. */
    if (!job->serial)
        setpgid(leader, leader);
    job->leader = job->session = leader;
    return true;
}

/* A guest that is still starting has no command to take a signal, so one that would have ended it ends the
 * job. */
void job_pass_signal(struct job *job, int number) {
    if (number == SIGTSTP && courier_is_on_its_way())
        return; /* the guest's init may not have blocked it yet, and would stop for good */
    if (job->role != INIT_AROUND_GVISOR) {
        if (job->leader)
            pass_signal(job->leader, number);
    } else if (!guest_kernel_signal(number) && number != SIGTSTP && number != SIGWINCH && number != SIGCONT &&
               !(job->ignored_signals >> number & 1)) {
        job->state = JOB_ENDED;
        job->ending.exit_status = exit_status_of(number);
    }
}

static void tell_launcher(const struct job *job, enum control_type news) {
    if (job->launcher >= 0)
        control_send(job->launcher, &(struct control_message){.type = news});
}

void job_note_status(struct job *job, int wait_status, const struct rusage *used) {
    if (!WIFSTOPPED(wait_status)) {
        bool has_timed_out = job->ending.has_timed_out;
        job->ending = job_ending_of(wait_status, used);
        job->ending.has_timed_out = has_timed_out;
        job->state = job->state == JOB_RUNNING ? JOB_ENDED : job->state;
        job->leader = 0;
    } else if (job->state == JOB_RUNNING && !job->serial && job->orders.has_terminal &&
               WSTOPSIG(wait_status) != SIGSTOP) {
        /* A guest cannot reach the caller's shell, so nothing would ever resume its command after Ctrl-Z. */
        if (job->role == INIT_GUEST)
            kill(-job->leader, SIGCONT);
        else
            tell_launcher(job, CONTROL_STOPPED);
    }
}

/* Returns whether it has any. */
static bool signal_processes(const struct job *job, int number) {
    return job->serial ? members_signal(job->mark, job->session, number) : kill(EVERY_PROCESS, number) == 0;
}

void job_cancel(struct job *job) {
    bool is_told = true;
    if (job->role == INIT_AROUND_GVISOR) {
        is_told = guest_kernel_signal(job->orders.has_terminal ? SIGTERM : SIGNAL_TIME_IS_UP);
    } else {
        signal_processes(job, SIGTERM);
        signal_processes(job, SIGCONT);
    }
    job->state = JOB_ENDING;
    job->deadline = clock_now() + (is_told ? GRACE_MS : 0);
}

/* The grace period lasts while any process is left, and not only the leader: a shell dies at once, while the
 * program that it started may still be cleaning up. The killing is repeated, since a process may fork
 * meanwhile. */
void job_check_deadline(struct job *job) {
    uint64_t now = clock_now();
    if (job->state == JOB_RUNNING && now >= job->deadline) {
        job->ending.has_timed_out = true;
        tell_launcher(job, CONTROL_TIMED_OUT);
        job_cancel(job);
    } else if (job->state == JOB_ENDING && now >= job->deadline) {
        job->state = JOB_KILLED;
        job->deadline = job->serial ? now + GRACE_MS : now;
    }
    if (job->state == JOB_RUNNING || job->state == JOB_ENDED)
        return;
    bool is_killed = job->state == JOB_KILLED;
    if (signal_processes(job, is_killed ? SIGKILL : 0) && !(is_killed && now >= job->deadline))
        return;
    job->state = JOB_ENDED;
    if (job->ending.has_timed_out)
        job->ending.exit_status = EXIT_TIMED_OUT;
}
