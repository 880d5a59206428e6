#include "init/session_leader.h"

#include "init/guest_terminal.h"
#include "init/protocol.h"

#include <limits.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* Nothing outside would resume a command that Ctrl-Z has stopped. */
static int await_end(pid_t command, struct guest_terminal *relayed) {
    sigset_t watched = watched_signals();
    AUTO_CLOSE int signals = relayed ? signalfd(-1, &watched, 0) : -1;
    for (int status = 0;;) {
        if (relayed)
            guest_terminal_relay(relayed, signals);
        int number = sigwaitinfo(&watched, NULL);
        if (relayed && number == SIGWINCH)
            guest_terminal_signal_foreground(number);
        else if (number > 0 && number != SIGCHLD)
            pass_signal(command, number);
        if (waitpid(command, &status, WNOHANG | WUNTRACED) != command)
            continue;
        if (!WIFSTOPPED(status))
            return exit_status_of(status);
        if (WSTOPSIG(status) != SIGSTOP)
            kill(-command, SIGCONT);
    }
}

static int relay_until_end(pid_t command, int master, int visitor) {
    struct guest_terminal terminal = {.master = dup2(master, STDOUT_FILENO),
                                      .visitor = dup2(visitor, STDERR_FILENO)};
    close_range(STDERR_FILENO + 1, INT_MAX, 0);
    signal(SIGPIPE, SIG_IGN);
    int status = await_end(command, &terminal);
    guest_terminal_flush(&terminal);
    return status;
}

bool session_leader_fork(int master, int visitor) {
    pid_t command = fork();
    if (command <= 0)
        return command == 0 && enter_new_group(true);
    if (visitor >= 0)
        _exit(relay_until_end(command, master, visitor));
    close_range(STDOUT_FILENO, INT_MAX, 0);
    int status = await_end(command, NULL);
    take_foreground();
    _exit(status);
}
