#include "netpolicy/sandbox/init.h"

#include "base/file.h"
#include "base/landlock.h"
#include "base/system.h"
#include "netpolicy/runtimes/guest.h"
#include "netpolicy/runtimes/gvisor.h"
#include "netpolicy/sandbox/terminal.h"
#include "netpolicy/verify/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ORDERS_SIZE_LIMIT = 16 * 1024 * 1024,
    GRACE_MS = 2 * SECONDS,
    SIGNAL_TIME_IS_UP = SIGALRM, /* from the init around gVisor to the guest's */
};

struct init {
    struct orders orders;
    char **words;
    struct buffer environment;
    sigset_t signals;
    pid_t command;
};

static bool lower_limit(int resource, uint64_t most) {
    struct rlimit limit;
    return !most ||
           (getrlimit(resource, &limit) == 0 &&
            setrlimit(resource, &(struct rlimit){most < limit.rlim_max ? most : limit.rlim_max,
                                                 most < limit.rlim_max ? most : limit.rlim_max}) == 0);
}

static bool restore_core_limit(uint64_t callers) {
    struct rlimit limit;
    return getrlimit(RLIMIT_CORE, &limit) == 0 &&
           setrlimit(RLIMIT_CORE, &(struct rlimit){callers < limit.rlim_max ? callers : limit.rlim_max,
                                                   limit.rlim_max}) == 0;
}

/* gVisor stays out of the foreground, so that the terminal's signals come to init, which passes them in. */
static bool enter_group(const struct orders *orders) {
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    return setpgid(0, 0) == 0 && (!orders->has_terminal || orders->role == INIT_AROUND_GVISOR ||
                                  tcsetpgrp(STDIN_FILENO, getpid()) == 0);
}

/* Returns only on failure, with errno set. */
static void become_command(const struct init *init, char **command, int failure) {
    const struct orders *orders = &init->orders;
    struct error ignored;
    sigset_t none;
    sigemptyset(&none);
    for (struct slice rest = buffer_slice(&init->environment); rest.length;)
        putenv((char *)slice_take_until(&rest, 0).data);
    if (!enter_group(orders) || sigprocmask(SIG_SETMASK, &none, NULL) < 0 ||
        (orders->has_access_rules && !landlock_enforce(INIT_ACCESS_RULES, &ignored)) ||
        !restore_core_limit(orders->core_limit) || !lower_limit(RLIMIT_NPROC, orders->most_processes) ||
        !lower_limit(RLIMIT_NOFILE, orders->most_files) || !lower_limit(RLIMIT_DATA, orders->most_data))
        return;
    if (strcmp(command[0], PROBE_COMMAND) == 0) { /* no exec, which sandbox.commands may forbid */
        close(failure);
        probe_run(command + 1);
    }
    execvp(command[0], command);
}

static void start_command(struct init *init) {
    char **command = init->words;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0 || (init->command = fork()) < 0) {
        log_line("cannot start the command: %m");
        _exit(EXIT_SETUP_FAILED);
    }
    if (init->command == 0) {
        become_command(init, command, ends[1]);
        descriptor_write(ends[1], (struct slice){(const char *)&errno, sizeof errno});
        _exit(EXIT_CANNOT_RUN);
    }
    close(ends[1]);
    int problem = 0;
    if (read(ends[0], &problem, sizeof problem) > 0) {
        bool is_missing = problem == ENOENT || problem == ENOTDIR;
        log_line("cannot run %s: %s%s", command[0], strerror(problem),
                 is_missing ? " (the sandbox sees only the system's folders and what --ro and --rw add)"
                            : "");
        _exit(is_missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
    }
    close(ends[0]);
}

static void relay_signal(const struct init *init, const siginfo_t *received) {
    int number = received->si_signo;
    if ((number == SIGTSTP || number == SIGCONT) && received->si_code != SI_KERNEL)
        kill(-1, number == SIGTSTP ? SIGSTOP : SIGCONT);
    else if (init->orders.role == INIT_AROUND_GVISOR)
        gvisor_send_signal(number);
    else if (number == SIGTERM || number == SIGUSR1 || number == SIGUSR2)
        kill(init->command, number);
    else
        kill(-init->command, number); /* a terminal signals the whole foreground group */
}

/* Returns the command's exit status, or -1 while it runs. */
static int reap(const struct init *init) {
    int status = 0;
    for (pid_t changed = 0; (changed = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (changed == init->command && !WIFSTOPPED(status))
            return exit_status_of(status);
        if (changed != init->command || !init->orders.has_terminal || WSTOPSIG(status) == SIGSTOP)
            continue;
        if (init->orders.role == INIT_GUEST) /* there is no shell within reach to resume it */
            kill(-changed, SIGCONT);
        else
            control_send(INIT_LAUNCHER, &(struct control_message){CONTROL_STOPPED});
    }
    return -1;
}

/* Waits for one signal, and passes it on. False once the time is up. */
static bool await_signal(const struct init *init, uint64_t deadline) {
    uint64_t now = clock_now();
    if (now >= deadline)
        return false;
    uint64_t left = deadline - now < INT_MAX ? deadline - now : INT_MAX;
    siginfo_t received;
    int number = sigtimedwait(&init->signals, &received,
                              &(struct timespec){(time_t)(left / 1000), (long)(left % 1000 * 1000000)});
    if (number > 0 && number != SIGCHLD && number != SIGNAL_TIME_IS_UP)
        relay_signal(init, &received);
    return number != SIGNAL_TIME_IS_UP;
}

static bool has_children(void) {
    pid_t ended = 0;
    while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return ended == 0;
}

/* The grace is every process's: a shell dies at once, while the program that it started still cleans up. */
static void ask_all_to_end(const struct init *init) {
    if (init->orders.role == INIT_AROUND_GVISOR) {
        gvisor_send_signal(init->orders.has_terminal ? SIGTERM : SIGNAL_TIME_IS_UP);
    } else {
        kill(-1, SIGTERM);
        kill(-1, SIGCONT);
    }
    uint64_t deadline = clock_now() + GRACE_MS;
    while (has_children() && await_signal(init, deadline))
        continue;
}

static int supervise(const struct init *init) {
    uint64_t deadline = init->orders.timeout_ms ? clock_now() + init->orders.timeout_ms : UINT64_MAX;
    while (await_signal(init, deadline)) {
        int status = reap(init);
        if (status >= 0)
            return status;
    }
    if (init->orders.role != INIT_GUEST)
        control_send(INIT_LAUNCHER, &(struct control_message){CONTROL_TIMED_OUT});
    ask_all_to_end(init);
    return EXIT_TIMED_OUT;
}

static bool read_orders(struct init *init, const char *path, struct error *error) {
    AUTO_CLOSE int file = path ? open(path, O_RDONLY | O_CLOEXEC) : INIT_ORDERS;
    if (getpid() != 1)
        return fail(error, "only `netpolicy run` starts an init");
    if (!descriptor_read(file, ORDERS_SIZE_LIMIT, &init->environment) ||
        buffer_length(&init->environment) < sizeof init->orders)
        return fail(error, "cannot read the sandbox's orders: %m");
    memcpy(&init->orders, buffer_slice(&init->environment).data, sizeof init->orders);
    buffer_consume(&init->environment, sizeof init->orders);
    init->words = memory_new((init->orders.word_count + 1) * sizeof(char *));
    for (size_t i = 0; i < init->orders.word_count; i++) {
        init->words[i] = (char *)buffer_slice(&init->environment).data;
        buffer_consume(&init->environment, strlen(init->words[i]) + 1);
    }
    umask(init->orders.umask);

    init->signals = watched_signals();
    if (init->orders.role == INIT_GUEST)
        sigaddset(&init->signals, SIGNAL_TIME_IS_UP);
    return (prctl(PR_SET_NAME, "netpolicy-init") == 0 && sigprocmask(SIG_BLOCK, &init->signals, NULL) == 0) ||
           fail(error, "cannot prepare the sandbox's init: %m");
}

/* The launcher answers only after the death signal is set, so it cannot have died unnoticed. A session of
 * our own keeps kill(0) and the caller's terminal from reaching the caller's processes. */
static bool meet_launcher(struct init *init, struct error *error) {
    AUTO_CLOSE int slave = -1;
    AUTO_CLOSE int master = init->orders.has_terminal ? terminal_open(&slave, error) : -1;
    if (init->orders.has_terminal && master < 0)
        return false;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || setsid() < 0 ||
        fcntl(INIT_LAUNCHER, F_SETFD, FD_CLOEXEC) < 0 ||
        (init->orders.has_access_rules && fcntl(INIT_ACCESS_RULES, F_SETFD, FD_CLOEXEC) < 0) ||
        (master >= 0 && !terminal_adopt(slave)))
        return fail(error, "cannot prepare the sandbox's init: %m");
    return control_ask(INIT_LAUNCHER, "the launcher",
                       &(struct control_message){CONTROL_DONE, .descriptors = {master}, master >= 0},
                       error) &&
           (fcntl(INIT_LAUNCHER, F_SETFL, O_NONBLOCK) == 0 ||
            fail(error, "cannot prepare the sandbox's init: %m"));
}

void init_run(const char *orders_path) {
    struct init init = {0};
    struct error error;
    if (!read_orders(&init, orders_path, &error) ||
        !(init.orders.role == INIT_GUEST ? guest_prepare(&init.orders, &error)
                                         : meet_launcher(&init, &error))) {
        control_tell_failure(orders_path ? -1 : INIT_LAUNCHER, &error);
        _exit(EXIT_SETUP_FAILED);
    }
    start_command(&init);

    int status = supervise(&init);

    /* The kernel would do this too, but would not count their CPU time. */
    kill(-1, SIGKILL);
    while (wait(NULL) > 0)
        continue;
    _exit(status);
}
