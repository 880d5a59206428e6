#include "netpolicy/client/foreground.h"

#include "init/protocol.h"

#include <sys/signalfd.h>
#include <unistd.h>

enum {
    WATCH_SIGNALS,
    WATCH_DOOR,
    WATCH_STREAMS,
    WATCH_TERMINAL = WATCH_STREAMS + STREAM_COUNT,
    WATCH_COUNT = WATCH_TERMINAL + TERMINAL_POLL_COUNT,
};

struct foreground {
    struct execution *execution;
    struct streams streams;
    struct terminal terminal;
    struct prompt prompt;
};

static void resize_relayed(void *execution, struct winsize size) {
    execution_resize(execution, size);
}

static void send_answer(void *context, const struct control_message *answer) {
    const struct execution *execution = context;
    control_send(execution->door, answer); /* if the sandbox has gone, so has the question */
}

static void handle_signal(struct foreground *foreground, int signals) {
    struct signalfd_siginfo received;
    if (read(signals, &received, sizeof received) != sizeof received)
        return;
    int number = (int)received.ssi_signo;
    foreground->execution->result.is_interrupted |= number == SIGINT;
    if (number == SIGCONT || number == SIGTSTP)
        prompt_withdraw(&foreground->prompt);
    if (number == SIGCONT)
        terminal_take(&foreground->terminal);
    if (number == SIGTSTP) {
        execution_signal(foreground->execution, SIGSTOP);
        terminal_give_back(&foreground->terminal);
        raise(SIGSTOP);
    } else if (number == SIGWINCH) {
        terminal_copy_size(&foreground->terminal);
        prompt_note_resize(&foreground->prompt);
    } else if (number != SIGCHLD) {
        streams_note_signal(&foreground->streams, number);
        execution_signal(foreground->execution, number);
    }
}

static void relay(struct foreground *foreground, int signals) {
    struct execution *execution = foreground->execution;
    while (!execution->has_ended) {
        struct pollfd watched[WATCH_COUNT] = {{signals, POLLIN}, {execution->door, POLLIN}};
        streams_prepare(&foreground->streams, watched + WATCH_STREAMS);
        if (poll(watched, WATCH_COUNT, prompt_prepare(&foreground->prompt, watched + WATCH_TERMINAL)) < 0)
            continue;
        streams_handle(&foreground->streams, watched + WATCH_STREAMS);
        if (watched[WATCH_DOOR].revents)
            execution_hear(execution);
        if (execution->terminal >= 0) {
            foreground->terminal.master = descriptor_take(&execution->terminal);
            terminal_take(&foreground->terminal);
        }
        prompt_handle(&foreground->prompt, watched + WATCH_TERMINAL);
        if (watched[WATCH_SIGNALS].revents)
            handle_signal(foreground, signals);
    }
}

static void collect(struct foreground *foreground, const sigset_t *watched) {
    struct execution *execution = foreground->execution;
    struct streams *streams = &foreground->streams;
    struct result *result = &execution->result;
    result->is_interrupted &= result->exit_code == exit_status_of(SIGINT);
    prompt_close(&foreground->prompt);
    terminal_flush(&foreground->terminal);
    execution_discard(execution, foreground->terminal.master);
    descriptor_close(&foreground->terminal.master);
    terminal_close(&foreground->terminal);
    /* From here on a signal is for us, since we may have to wait for a stalled reader. */
    stop_watching_signals(watched);
    streams_note_end(streams, result->exit_code, result->has_timed_out || execution->failure);
    execution_collect(execution, streams);
    result_say(result, streams->is_captured, buffer_slice(&execution->lines));
}

bool foreground_run(struct execution *execution, struct execution_request *request, bool is_captured,
                    struct error *error) {
    struct foreground foreground = {
        execution,
        STREAMS_NONE,
        {.master = -1, .resize_relayed = resize_relayed, .context = execution},
        {.terminal = &foreground.terminal, .send = send_answer, .context = execution}};
    struct streams *streams = &foreground.streams;
    struct pty_settings terminal;
    streams->is_outlasted = true;
    streams_plan(streams, is_captured, execution->most_output);
    if (!streams_open(streams, true, error))
        return false;
    memcpy(request->streams, streams->inside, sizeof request->streams);
    if (streams->has_terminal) {
        if (!pty_read_settings(STDIN_FILENO, &terminal))
            return fail(error, "cannot read the terminal's settings: %m");
        vector_push(&execution->arena, &request->variables, "TERM");
        request->terminal = &terminal;
        foreground.prompt.can_ask = prompt_is_possible();
    }
    request->ignored_signals = ignored_signals();
    sigset_t watched = watched_signals();
    sigprocmask(SIG_BLOCK, &watched, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    AUTO_CLOSE int signals = signalfd(-1, &watched, SFD_CLOEXEC);
    bool is_started = (signals >= 0 || fail(error, "cannot watch signals: %m")) &&
                      execution_start(execution, request, error);
    request->terminal = NULL;
    if (is_started) {
        execution->prompt = &foreground.prompt;
        relay(&foreground, signals);
        execution->prompt = NULL;
        collect(&foreground, &watched);
    }
    return is_started;
}
