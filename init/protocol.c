#include "init/protocol.h"

#include <sys/wait.h>

enum {
    SIGNAL_EXIT_BASE = 128
};

void orders_pack(struct orders orders, const char *const *command, const string_vector *environment,
                 struct buffer *out) {
    orders.job.word_count = 0;
    while (command[orders.job.word_count])
        orders.job.word_count++;
    buffer_append(out, (struct slice){(const char *)&orders, sizeof orders});
    for (; *command; command++)
        buffer_append(out, (struct slice){*command, strlen(*command) + 1});
    vector_each (assignment, environment)
        buffer_append(out, (struct slice){*assignment, strlen(*assignment) + 1});
}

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
