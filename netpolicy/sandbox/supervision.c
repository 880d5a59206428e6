/* The launcher's loop, from the start of the first command until init has gone. */
#include "base/system.h"
#include "init/protocol.h"
#include "netpolicy/sandbox/launcher_state.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WATCH_SIGNALS,
    WATCH_INSIDE,
    WATCH_GUARDS,
    WATCH_ENTRIES,
    WATCH_ATTACHMENT,
    WATCH_STREAMS = WATCH_ATTACHMENT + ATTACHMENT_POLL_COUNT,
    WATCH_TERMINAL = WATCH_STREAMS + STREAM_COUNT,
    WATCH_HOST_SOCKETS = WATCH_TERMINAL + TERMINAL_POLL_COUNT,
    WATCH_COUNT = WATCH_HOST_SOCKETS + HOST_SOCKETS_POLL_COUNT,
};

enum {
    GUEST_START_MINUTES = 5
};

/* These are answers, or only for the audit log, so they are dropped while the proxy is not running. */
void launcher_tell_proxy(const struct launcher *launcher, const struct control_message *news) {
    if (launcher->attachment.proxy >= 0)
        control_send(launcher->attachment.proxy, news);
}

/* A staying sandbox's log is read later, so it gets only the questions that no visitor has been told of. */
void launcher_hear_question(struct launcher *launcher, const struct control_message *message) {
    prompt_hear(&launcher->prompt, message);
    struct question *question = questions_find(&launcher->prompt.questions, message->fields[0]);
    if (entries_tell_all(&launcher->entries, message) && question && launcher->launch->stay)
        question->is_announced = true;
}

void launcher_note_refusal(void *context, const struct control_message *refusal) {
    struct launcher *launcher = context;
    if (!launcher->launch->stay) /* a run reports all that happened in it */
        summary_add(&launcher->result->refusals, refusal);
    entries_note_refusal(&launcher->entries, refusal);
}

static void close_questions(struct launcher *launcher) {
    list_each (link, &launcher->prompt.questions.all) {
        AUTO_FREE char *id = memory_format("%s", question_of(link)->id);
        launcher_hear_question(
            launcher, &(struct control_message){CONTROL_QUESTION_CLOSED, {slice_of(id), SLICE("stopped")}});
    }
}

static void suspend(struct launcher *launcher) {
    launcher->is_stop_due = false;
    kill(launcher->init, SIGTSTP);
    prompt_withdraw(&launcher->prompt);
    terminal_flush(&launcher->terminal);
    terminal_give_back(&launcher->terminal);
    raise(SIGSTOP);
}

void launcher_end_stay(struct launcher *launcher) {
    launcher->has_stayed = true;
    launcher->entries.idle_ms = 0;
    if (launcher->init > 0)
        kill(launcher->init, SIGKILL);
}

static void note_ending(const struct launcher *launcher, int status, const struct rusage *used) {
    struct result *result = launcher->result;
    struct job_ending ending = job_ending_of(status, used);
    result->exit_code = launcher->has_stayed ? 0 : ending.exit_status;
    result->is_interrupted &= result->exit_code == exit_status_of(W_EXITCODE(0, SIGINT));
    result->cpu_ms = ending.cpu_ms;
    result->usage.memory_peak = ending.memory_peak;
}

static void handle_signal(struct launcher *launcher) {
    struct signalfd_siginfo received;
    if (read(launcher->signals, &received, sizeof received) != sizeof received)
        return;
    int number = (int)received.ssi_signo;
    int status = 0;
    struct rusage used;
    launcher->result->is_interrupted |= number == SIGINT;
    if (number == SIGCONT) {
        prompt_withdraw(&launcher->prompt); /* a shell may have had the screen */
        terminal_take(&launcher->terminal);
    }
    if (launcher->launch->stay &&
        (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGNAL_TO_KILL)) {
        launcher_end_stay(launcher);
    } else if (number == SIGTSTP) {
        suspend(launcher);
    } else if (number == SIGWINCH && launcher->terminal.master >= 0) {
        terminal_copy_size(&launcher->terminal);
        prompt_note_resize(&launcher->prompt);
    } else if (number != SIGCHLD) {
        int passed = number == SIGNAL_TO_KILL ? SIGKILL : number;
        streams_note_signal(&launcher->plan.streams, passed);
        kill(launcher->init, passed);
    } else if (wait4(launcher->init, &status, WNOHANG, &used) == launcher->init) {
        launcher->init = -1;
        note_ending(launcher, status, &used);
    }
}

/* Without its socket, a sandbox could not tell of its commands' ends. */
static void lose_init(struct launcher *launcher) {
    if (errno == EPROTO && launcher->init > 0) {
        log_line("the sandbox was ended, because it sent a malformed message");
        kill(launcher->init, SIGKILL);
    }
    descriptor_close(&launcher->inside);
}

/* If a message of ours was left unread, the kernel reports a reset before what init had sent. */
static void hear_init(struct launcher *launcher) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message news;
    if (!control_receive(launcher->inside, &storage, &news) &&
        (errno != ECONNRESET || !control_receive(launcher->inside, &storage, &news)))
        lose_init(launcher);
    else if (news.type == CONTROL_TIMED_OUT)
        launcher->result->has_timed_out = true;
    else if (news.type == CONTROL_STOPPED)
        launcher->is_stop_due = launcher->plan.streams.has_terminal;
    else
        entries_hear_init(&launcher->entries, &news);
    control_close_descriptors(&news);
}

static void follow_proxy(struct launcher *launcher, const struct pollfd watched[ATTACHMENT_POLL_COUNT]) {
    bool was_away = launcher->attachment.proxy < 0;
    attachment_handle(&launcher->attachment, watched);
    launcher->entries.is_known_to_proxy &= !was_away;
    if (was_away)
        launcher_tell_proxy(launcher,
                            &(struct control_message){CONTROL_STARTED, {slice_of(launcher->launch->name)}});
    if (launcher->attachment.proxy >= 0)
        return;
    close_questions(launcher);
    ssh_broker_settle(&launcher->broker, SLICE(SSH_NO_AUDIT));
}

/* Of two limits for poll(), in which -1 means none. */
static int sooner(int a, int b) {
    return a < 0 || (b >= 0 && b < a) ? b : a;
}

void launcher_supervise(struct launcher *launcher) {
    int guards = launcher->guards.hang_ups ? launcher->guards.hang_ups : -1;
    while (launcher->init > 0) {
        if (launcher->launch->stay || launcher->entries.last_serial)
            entries_announce(&launcher->entries);
        struct pollfd watched[WATCH_COUNT] = {{launcher->signals, POLLIN},
                                              {launcher->inside, POLLIN},
                                              {guards, POLLIN},
                                              {launcher->entries.watcher, POLLIN}};
        streams_prepare(&launcher->plan.streams, watched + WATCH_STREAMS);
        host_sockets_prepare(launcher, watched + WATCH_HOST_SOCKETS);
        int patience = sooner(prompt_prepare(&launcher->prompt, watched + WATCH_TERMINAL),
                              attachment_prepare(&launcher->attachment, watched + WATCH_ATTACHMENT));
        if (!launcher->launch->stay || launcher->entries.visit_count)
            patience = sooner(patience, launcher->root_gauge.patience);
        if (poll(watched, WATCH_COUNT, sooner(patience, entries_time_left(&launcher->entries))) < 0)
            continue;
        root_gauge_look(&launcher->root_gauge);
        follow_proxy(launcher, watched + WATCH_ATTACHMENT);
        host_sockets_handle(launcher, watched + WATCH_HOST_SOCKETS);
        streams_handle(&launcher->plan.streams, watched + WATCH_STREAMS);
        prompt_handle(&launcher->prompt, watched + WATCH_TERMINAL);
        if (watched[WATCH_GUARDS].revents) { /* a guard that ends before the sandbox has failed */
            kill(launcher->init, SIGKILL);
            guards = -1;
        }
        if (watched[WATCH_INSIDE].revents)
            hear_init(launcher);
        if (launcher->is_stop_due && !prompt_has_keys(&launcher->prompt))
            suspend(launcher);
        if (watched[WATCH_ENTRIES].revents)
            entries_handle(&launcher->entries);
        if (entries_time_left(&launcher->entries) == 0)
            launcher_end_stay(launcher);
        if (watched[WATCH_SIGNALS].revents)
            handle_signal(launcher);
    }
    while (launcher->inside >= 0)
        hear_init(launcher);
    entries_close(&launcher->entries, launcher->result);
    prompt_close(&launcher->prompt);
    streams_note_end(&launcher->plan.streams, launcher->result->exit_code, launcher->result->has_timed_out);

    /* Init has gone, so pending signals are dropped. Later ones are unblocked, so that Ctrl-C still ends a
     * launcher that is waiting for a stalled proxy. */
    sigset_t signals = launcher_signals();
    stop_watching_signals(&signals);
}

/* A busy machine may need far longer for this than for any other answer, so signals are heeded meanwhile. */
bool launcher_await_guest(struct launcher *launcher, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message greeting;
    struct pollfd watched[] = {{launcher->inside, POLLIN}, {launcher->signals, POLLIN}};
    while (launcher->init > 0 && !watched[0].revents) {
        if (poll(watched, COUNT_OF(watched), GUEST_START_MINUTES * MINUTES) == 0)
            return fail(error, "gVisor did not start within %d minutes", GUEST_START_MINUTES);
        if (watched[1].revents)
            handle_signal(launcher);
    }
    if (!control_receive(launcher->inside, &storage, &greeting)) {
        streams_drain(&launcher->plan.streams); /* which has runsc's reason */
        return fail(error, "gVisor ended before the sandbox had started");
    }
    control_close_descriptors(&greeting);
    return greeting.type != CONTROL_TIMED_OUT ||
           fail(error, "the time limit passed while gVisor was starting");
}
