/* Process 1 of the sandbox: starts the command, passes signals on, and reaps orphans. When it exits, the
 * kernel ends every other process in the sandbox. */
#include "base/control.h"
#include "base/file.h"
#include "netpolicy/sandbox/inside.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LAUNCHER = CONTROL_INHERITED_DESCRIPTOR,
    ENVIRONMENT_FILE,
    ENVIRONMENT_SIZE_LIMIT = 16 * 1024 * 1024,
    SIGNAL_EXIT_BASE = 128,
};

sigset_t watched_signals(void) {
    static const int numbers[] = {SIGHUP,  SIGINT,   SIGQUIT, SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT, SIGCHLD};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&signals, numbers[i]);
    return signals;
}

int exit_status_of(int wait_status) {
    return WIFSIGNALED(wait_status) ? SIGNAL_EXIT_BASE + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

_Noreturn static void run_command(char **command, struct slice environment) {
    while (environment.length)
        putenv((char *)slice_take_until(&environment, 0).data);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    execvp(command[0], command);
    bool is_missing = errno == ENOENT || errno == ENOTDIR;
    log_line("cannot run %s: %m%s", command[0],
             is_missing ? " (the sandbox sees only the system's folders and what --ro and --rw add)" : "");
    _exit(is_missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static void relay_signal(int number, pid_t command) {
    if (number == SIGTSTP || number == SIGCONT)
        kill(-1, number == SIGTSTP ? SIGSTOP : SIGCONT);
    else if (number == SIGTERM || number == SIGUSR1 || number == SIGUSR2)
        kill(command, number);
    else
        kill(-command, number); /* a terminal signals the whole foreground group */
}

static int supervise(pid_t command, const sigset_t *signals) {
    while (true) {
        int number = sigwaitinfo(signals, NULL);
        if (number > 0 && number != SIGCHLD)
            relay_signal(number, command);
        int status = 0;
        for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == command)
                return exit_status_of(status);
    }
}

/* The launcher answers only after the death signal is set, so it cannot have died unnoticed. A session of
 * our own keeps kill(0) and the controlling terminal from reaching the caller's processes. */
static bool prepare(struct buffer *environment, struct error *error) {
    if (getpid() != 1)
        return fail(error, "only `netpolicy run` starts an init");
    if (prctl(PR_SET_NAME, "netpolicy-init") < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || setsid() < 0 ||
        !descriptor_read(ENVIRONMENT_FILE, ENVIRONMENT_SIZE_LIMIT, environment))
        return fail(error, "cannot prepare the sandbox's init: %m");
    return control_ask(LAUNCHER, "the launcher", &(struct control_message){CONTROL_DONE}, error);
}

void inside_init(char **command) {
    struct buffer environment = {0};
    struct error error;
    if (!prepare(&environment, &error)) {
        control_tell_failure(LAUNCHER, &error);
        _exit(EXIT_SETUP_FAILED);
    }
    close(LAUNCHER);
    close(ENVIRONMENT_FILE);
    sigset_t signals = watched_signals();

    pid_t child = fork();
    if (child == 0)
        run_command(command, buffer_slice(&environment));
    if (child < 0) {
        log_line("cannot start the command: %m");
        _exit(EXIT_SETUP_FAILED);
    }
    setpgid(child, child); /* here too, in case a signal comes first */
    _exit(supervise(child, &signals));
}
