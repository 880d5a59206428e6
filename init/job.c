#include "init/job.h"

#include "base/file.h"
#include "base/landlock.h"
#include "base/system.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE_MS = 2 * SECONDS,
    EVERY_PROCESS = -1, /* for kill() */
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

static bool restore_core_limit(uint64_t original) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_CORE, &limit) < 0)
        return false;
    limit.rlim_cur = original < limit.rlim_max ? original : limit.rlim_max;
    return setrlimit(RLIMIT_CORE, &limit) == 0;
}

static bool take_streams(const struct job *job) {
    for (int stream = 0; stream < JOB_STREAM_COUNT; stream++)
        if (dup2(job->streams[stream], stream) < 0)
            return false;
    return true;
}

/* runsc stays in the background, so that the terminal's signals come to init, which passes them to the guest.
 * SIGTTOU is blocked because it would stop a background process that asks for the foreground. */
static bool enter_own_group(const struct job *job) {
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    return setpgid(0, 0) == 0 && (!job->orders.has_terminal || job->role == INIT_AROUND_GVISOR ||
                                  tcsetpgrp(STDIN_FILENO, getpid()) == 0);
}

/* Returns only on failure, with errno set. */
static void become_command(const struct job *job) {
    const struct job_orders *orders = &job->orders;
    struct error ignored;
    sigset_t none;
    sigemptyset(&none);
    umask(orders->umask);
    for (struct slice rest = job->environment; rest.length;)
        putenv((char *)slice_take_until(&rest, 0).data);
    if (!take_streams(job) || !enter_own_group(job) || sigprocmask(SIG_SETMASK, &none, NULL) < 0 ||
        (job->access_rules >= 0 && !landlock_enforce(job->access_rules, &ignored)) ||
        !restore_core_limit(orders->core_limit) || !lower_limit(RLIMIT_NPROC, orders->most_processes) ||
        !lower_limit(RLIMIT_NOFILE, orders->most_files) || !lower_limit(RLIMIT_DATA, orders->most_data))
        return;
    /* The probe runs with no exec, since sandbox.commands may forbid that. */
    if (strcmp(job->words[0], PROBE_COMMAND) == 0)
        probe_run(job->words + 1);
    execvp(job->words[0], job->words);
}

_Noreturn static void exit_with_reason(const struct job *job, int cause) {
    bool is_missing = cause == ENOENT || cause == ENOTDIR;
    /* The exit status must tell the cause even if the message cannot be written. */
    signal(SIGPIPE, SIG_IGN);
    log_line("cannot run %s: %s%s", job->words[0], strerror(cause),
             is_missing ? " (the sandbox sees only the system's folders and what --ro and --rw add)" : "");
    _exit(is_missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

bool job_start(struct job *job, struct error *error) {
    pid_t leader = fork();
    if (leader < 0)
        return fail(error, "cannot start the command: %m");
    if (leader == 0) {
        become_command(job);
        exit_with_reason(job, errno);
    }
    /* Both processes make the group, so that it exists whichever of them runs first. */
    setpgid(leader, leader);
    job->leader = leader;
    job->state = JOB_RUNNING;
    job->deadline = job->orders.timeout_ms ? clock_now() + job->orders.timeout_ms : UINT64_MAX;
    return true;
}

/* gVisor's kernel hands the signal to the guest's init or, with a terminal, to the foreground group. Until
 * that kernel has started, the signal goes to runsc itself. */
static void signal_guest(int number) {
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored;
    uint64_t pid = 0;
    bool has_started = file_read(GVISOR_PID_FILE, 64, &text, &ignored) &&
                       slice_to_number(slice_trim(buffer_slice(&text)), INT32_MAX, &pid) && pid;
    if (has_started || number != SIGWINCH)
        kill(has_started ? (pid_t)pid : EVERY_PROCESS, number);
}

void job_pass_signal(const struct job *job, int number) {
    if (job->role == INIT_AROUND_GVISOR)
        signal_guest(number);
    else if (number == SIGTERM || number == SIGUSR1 || number == SIGUSR2)
        kill(job->leader, number);
    else
        kill(-job->leader, number); /* a terminal would send these to the whole foreground group */
}

static void tell_launcher(const struct job *job, enum control_type news) {
    if (job->launcher >= 0)
        control_send(job->launcher, &(struct control_message){.type = news});
}

void job_note_status(struct job *job, int wait_status) {
    if (job->state != JOB_RUNNING)
        return;
    if (!WIFSTOPPED(wait_status)) {
        job->state = JOB_ENDED;
        job->exit_status = exit_status_of(wait_status);
    } else if (job->orders.has_terminal && WSTOPSIG(wait_status) != SIGSTOP) {
        /* A guest cannot reach the caller's shell, so nothing would ever resume its command after Ctrl-Z. */
        if (job->role == INIT_GUEST)
            kill(-job->leader, SIGCONT);
        else
            tell_launcher(job, CONTROL_STOPPED);
    }
}

static void ask_to_end(const struct job *job, pid_t processes) {
    if (job->role == INIT_AROUND_GVISOR) {
        signal_guest(job->orders.has_terminal ? SIGTERM : SIGNAL_TIME_IS_UP);
    } else {
        kill(processes, SIGTERM);
        kill(processes, SIGCONT);
    }
}

/* The grace period lasts while any process is left, and not only the leader: a shell dies at once, while the
 * program that it started may still be cleaning up. */
void job_check_deadline(struct job *job, bool is_alone) {
    pid_t processes = is_alone ? EVERY_PROCESS : -job->leader;
    uint64_t now = clock_now();
    if (job->state == JOB_RUNNING && now >= job->deadline) {
        tell_launcher(job, CONTROL_TIMED_OUT);
        ask_to_end(job, processes);
        job->state = JOB_TIMED_OUT;
        job->deadline = now + GRACE_MS;
    } else if (job->state == JOB_TIMED_OUT && (now >= job->deadline || kill(processes, 0) < 0)) {
        kill(processes, SIGKILL);
        job->state = JOB_ENDED;
        job->exit_status = EXIT_TIMED_OUT;
    }
}
