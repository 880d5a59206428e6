#include "init/session_leader.h"

#include "init/protocol.h"

#include <sys/wait.h>
#include <unistd.h>

/* Nothing outside would resume a command that Ctrl-Z has stopped. */
static int await_end(pid_t command) {
    sigset_t watched = watched_signals();
    for (int status = 0;;) {
        int number = sigwaitinfo(&watched, NULL);
        if (number > 0 && number != SIGCHLD)
            pass_signal(command, number);
        if (waitpid(command, &status, WNOHANG | WUNTRACED) != command)
            continue;
        if (!WIFSTOPPED(status))
            return exit_status_of(status);
        if (WSTOPSIG(status) != SIGSTOP)
            kill(-command, SIGCONT);
    }
}

bool session_leader_fork(void) {
    sigset_t stop; /* it would stop a background process that asks for the foreground */
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    pid_t command = fork();
    if (command <= 0)
        return command == 0 && setpgid(0, 0) == 0 && tcsetpgrp(STDIN_FILENO, getpid()) == 0;
    close_range(STDOUT_FILENO, ~0U, 0);
    int status = await_end(command);
    tcsetpgrp(STDIN_FILENO, getpid());
    _exit(status);
}
