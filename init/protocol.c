#include "init/protocol.h"

#include <sys/wait.h>
#include <unistd.h>

enum {
    SIGNAL_EXIT_BASE = 128
};

size_t orders_append_texts(const char *const *command, const string_vector *environment, struct buffer *out) {
    size_t count = 0;
    for (; command[count]; count++)
        buffer_append(out, (struct slice){command[count], strlen(command[count]) + 1});
    vector_each (assignment, environment)
        buffer_append(out, (struct slice){*assignment, strlen(*assignment) + 1});
    return count;
}

char **orders_take_words(struct arena *arena, struct slice *text, size_t count) {
    char **words = arena_new(arena, (count + 1) * sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = (char *)slice_take_until(text, 0).data;
    return words;
}

void orders_pack(struct orders orders, const char *const *command, const string_vector *environment,
                 struct buffer *out) {
    AUTO_BUFFER struct buffer texts = {0};
    orders.job.word_count = orders_append_texts(command, environment, &texts);
    buffer_append(out, SLICE_OF_STRUCT(orders));
    buffer_append(out, buffer_slice(&texts));
}

struct job_ending job_ending_of(int wait_status, const struct rusage *used) {
    return (struct job_ending){.exit_status = exit_status_of(wait_status),
                               .cpu_ms = (uint64_t)((used->ru_utime.tv_sec + used->ru_stime.tv_sec) * 1000 +
                                                    (used->ru_utime.tv_usec + used->ru_stime.tv_usec) / 1000),
                               .memory_peak = (uint64_t)used->ru_maxrss * 1024};
}

bool job_ending_read(struct slice bytes, struct job_ending *ending) {
    return slice_to_struct(bytes, ending, sizeof *ending) &&
           (uint8_t)bytes.data[offsetof(struct job_ending, has_timed_out)] <= 1 && ending->exit_status >= 0 &&
           ending->exit_status <= UINT8_MAX && ending->cpu_ms <= INT64_MAX &&
           ending->memory_peak <= INT64_MAX;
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

/* A command that has only just begun may have no group yet. */
void pass_signal(pid_t command, int number) {
    if (number == SIGTERM || number == SIGUSR1 || number == SIGUSR2 || kill(-command, number) < 0)
        kill(command, number);
}

/* SIGTTOU would stop a background process that asks for the foreground. */
bool take_foreground(void) {
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    return tcsetpgrp(STDIN_FILENO, getpid()) == 0;
}

bool enter_new_group(bool takes_foreground) {
    return setpgid(0, 0) == 0 && (!takes_foreground || take_foreground());
}

void stop_watching_signals(const sigset_t *blocked) {
    sigset_t watched = watched_signals();
    while (sigtimedwait(blocked, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_UNBLOCK, &watched, NULL);
}

uint32_t ignored_signals(void) {
    uint32_t ignored = 0;
    struct sigaction action;
    for (int number = 1; number <= SIGSYS; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            ignored |= 1U << number;
    return ignored;
}

int exit_status_of(int wait_status) {
    return WIFSIGNALED(wait_status) ? SIGNAL_EXIT_BASE + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
