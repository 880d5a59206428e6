#include "netpolicy/sandbox/launcher.h"

#include "base/process.h"
#include "base/system.h"
#include "init/protocol.h"
#include "netpolicy/copy/copies.h"
#include "netpolicy/mounts/exposure.h"
#include "netpolicy/mounts/trees.h"
#include "netpolicy/rootfs/programs.h"
#include "netpolicy/sandbox/launcher_state.h"
#include "netpolicy/sandbox/spec.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    WATCH_SIGNALS,
    WATCH_INSIDE,
    WATCH_GUARDS,
    WATCH_ATTACHMENT,
    WATCH_STREAMS = WATCH_ATTACHMENT + ATTACHMENT_POLL_COUNT,
    WATCH_TERMINAL = WATCH_STREAMS + STREAM_COUNT,
    WATCH_COUNT = WATCH_TERMINAL + TERMINAL_POLL_COUNT,
};

/* These messages are only for the audit log, so they are dropped while the proxy is not running. */
static void tell_proxy(const struct launcher *launcher, const struct control_message *news) {
    if (launcher->attachment.proxy >= 0)
        control_send(launcher->attachment.proxy, news);
}

static void suspend(struct launcher *launcher) {
    kill(launcher->init, SIGTSTP);
    terminal_flush(&launcher->terminal);
    terminal_give_back(&launcher->terminal);
    raise(SIGSTOP);
}

static void note_ending(struct result *result, int status, const struct rusage *used) {
    result->exit_code = exit_status_of(status);
    result->is_interrupted &= result->exit_code == exit_status_of(W_EXITCODE(0, SIGINT));
    result->cpu_ms = (uint64_t)((used->ru_utime.tv_sec + used->ru_stime.tv_sec) * 1000 +
                                (used->ru_utime.tv_usec + used->ru_stime.tv_usec) / 1000);
    result->usage.memory_peak = (uint64_t)used->ru_maxrss * 1024;
}

static void handle_signal(struct launcher *launcher) {
    struct signalfd_siginfo received;
    if (read(launcher->signals, &received, sizeof received) != sizeof received)
        return;
    int number = (int)received.ssi_signo;
    int status = 0;
    struct rusage used;
    launcher->result->is_interrupted |= number == SIGINT;
    if (number == SIGCONT)
        terminal_take(&launcher->terminal);
    if (number == SIGTSTP) {
        suspend(launcher);
    } else if (number == SIGWINCH && launcher->terminal.master >= 0) {
        terminal_copy_size(&launcher->terminal);
    } else if (number != SIGCHLD) {
        kill(launcher->init, number == SIGNAL_TO_KILL ? SIGKILL : number);
    } else if (wait4(launcher->init, &status, WNOHANG, &used) == launcher->init) {
        launcher->init = -1;
        note_ending(launcher->result, status, &used);
    }
}

static void hear_init(struct launcher *launcher) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message news;
    if (!control_receive(launcher->inside, &storage, &news))
        descriptor_close(&launcher->inside);
    else if (news.type == CONTROL_TIMED_OUT)
        launcher->result->has_timed_out = true;
    else if (news.type == CONTROL_STOPPED && launcher->init > 0)
        suspend(launcher);
}

static void supervise(struct launcher *launcher) {
    int guards = launcher->guards.hang_ups ? launcher->guards.hang_ups : -1;
    while (launcher->init > 0) {
        struct pollfd watched[WATCH_COUNT] = {
            {launcher->signals, POLLIN}, {launcher->inside, POLLIN}, {guards, POLLIN}};
        streams_prepare(&launcher->plan.streams, watched + WATCH_STREAMS);
        terminal_prepare(&launcher->terminal, watched + WATCH_TERMINAL);
        if (poll(watched, WATCH_COUNT,
                 attachment_prepare(&launcher->attachment, watched + WATCH_ATTACHMENT)) < 0)
            continue;
        bool was_away = launcher->attachment.proxy < 0;
        attachment_handle(&launcher->attachment, watched + WATCH_ATTACHMENT);
        if (was_away)
            tell_proxy(launcher,
                       &(struct control_message){CONTROL_STARTED, {slice_of(launcher->launch->name)}});
        streams_handle(&launcher->plan.streams, watched + WATCH_STREAMS);
        terminal_handle(&launcher->terminal, watched + WATCH_TERMINAL);
        if (watched[WATCH_GUARDS].revents) { /* a guard that ends before the sandbox has failed */
            kill(launcher->init, SIGKILL);
            guards = -1;
        }
        if (watched[WATCH_INSIDE].revents)
            hear_init(launcher);
        if (watched[WATCH_SIGNALS].revents)
            handle_signal(launcher);
    }
    while (launcher->inside >= 0)
        hear_init(launcher);

    /* Init has gone, so pending signals are dropped. Later ones are unblocked, so that Ctrl-C still ends a
     * launcher that is waiting for a stalled proxy. */
    sigset_t signals = launcher_signals();
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        continue;
    signals = watched_signals();
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

static void say(const struct launcher *launcher, const char *text) {
    if (text && launcher->launch->captures_output)
        buffer_append_format(&launcher->result->output[STDERR_FILENO], "netpolicy: %s\n", text);
    else if (text)
        log_line("%s", text);
}

static void report_limit(const struct launcher *launcher, bool was_hit, enum amount which,
                         const char *sentence) {
    if (!was_hit)
        return;
    tell_proxy(launcher, &(struct control_message){CONTROL_LIMIT_HIT, {slice_of(amount_infos[which].key)}});
    if (!launcher->launch->captures_output || (which != AMOUNT_MAX_OUTPUT && which != AMOUNT_TIMEOUT))
        say(launcher, arena_format(launcher->plan.arena, "%s (--%s)", sentence, amount_infos[which].flag));
}

static void collect(struct launcher *launcher) {
    struct result *result = launcher->result;
    struct streams *streams = &launcher->plan.streams;
    terminal_close(&launcher->terminal);
    bool is_whole = streams_close(streams);
    is_whole &= guards_finish(&launcher->guards);
    if (!is_whole && !result->exit_code)
        result->exit_code = EXIT_FAILURE;
    result->is_truncated = streams->is_truncated;
    memcpy(result->output, streams->captured, sizeof result->output);
    struct cgroup_usage usage = cgroup_read_usage(&launcher->plan.cgroup);
    usage.memory_peak = usage.memory_peak ? usage.memory_peak : result->usage.memory_peak;
    result->usage = usage;

    report_limit(launcher, result->has_timed_out, AMOUNT_TIMEOUT, "the command was ended at its time limit");
    report_limit(launcher, usage.has_hit_memory, AMOUNT_MEMORY,
                 "a process was killed at the sandbox's memory limit");
    report_limit(launcher, usage.has_hit_pids, AMOUNT_PIDS,
                 "the sandbox was refused more processes or threads");
    report_limit(launcher, result->is_truncated, AMOUNT_MAX_OUTPUT, "the middle of the output was dropped");
    if (result->exit_code == EXIT_NOT_FOUND)
        say(launcher,
            programs_advise(launcher->plan.arena, &launcher->plan.mounts, launcher->plan.command[0]));
}

static void finish(struct launcher *launcher) {
    struct attachment *attachment = &launcher->attachment;
    struct result *result = launcher->result;
    struct control_number code;
    struct control_message ending = {
        CONTROL_FINISH,
        {slice_of(result_status(result)), control_format_number(&code, (uint64_t)result->exit_code)}};
    struct error error;
    if (attachment->proxy < 0)
        log_line("the proxy was not running when the command ended, so the sandbox had no network");
    else if (!control_tell(attachment->proxy, "the proxy", &ending, &error) ||
             !attachment_await_answer(attachment, &error))
        log_line("the list of refusals may be incomplete: %s", error.text);
    struct nftables_state firewall;
    if (launcher->nftables >= 0 && nftables_read(launcher->nftables, &launcher->rules, &firewall, &error))
        summary_add_packets(&result->refusals, &firewall);
}

static void clean_up(struct launcher *launcher, bool has_run) {
    if (launcher->init > 0) {
        kill(launcher->init, SIGKILL);
        process_wait(launcher->init);
    }
    descriptor_close(&launcher->attachment.proxy);
    publisher_stop(&launcher->publisher);
    /* After a failed set-up its error is the one to report, and notices of what was hidden from the command
     * would mislead, since it never ran. */
    if (!has_run) {
        guards_finish(&launcher->guards);
        notices_keep_only(&launcher->result->notices, NOTICE_SET_ASIDE);
    }
    cgroup_remove(&launcher->plan.cgroup);
    copies_close(launcher->copies, has_run, &launcher->result->copy);
    trees_close(&launcher->plan.mounts);
    terminal_close(&launcher->terminal);
    streams_close(&launcher->plan.streams);
    listeners_close(&launcher->attachment.listeners);
    descriptor_close(&launcher->inside);
    descriptor_close(&launcher->nftables);
    descriptor_close(&launcher->signals);
    descriptor_close(&launcher->plan.root.packaged);
}

static bool start_command(struct launcher *launcher, struct error *error) {
    const struct launch *launch = launcher->launch;
    clock_gettime(CLOCK_REALTIME, &launcher->start_time);
    if (launch->inspect)
        launch->inspect(launch, &launcher->plan, launcher->nftables, &launcher->rules);
    tell_proxy(launcher, &(struct control_message){
                             CONTROL_STARTED,
                             {slice_of(launch->name), slice_first(slice_of(launch->command[0]), PATH_MAX)}});

    terminal_take(&launcher->terminal);
    return control_tell(launcher->inside, SANDBOX, &(struct control_message){CONTROL_DONE}, error);
}

static void end_if_exposed(struct launcher *launcher, const struct control_message *spec_item) {
    AUTO_ARENA struct arena arena = {0};
    struct guarded_path guarded;
    struct error error;
    if (launcher->init <= 0 || launcher->is_exposing ||
        !spec_read_guarded_path(&arena, spec_item, &guarded) ||
        exposure_check_path(&launcher->plan.mounts, &launcher->start_time, &guarded, &error))
        return;
    launcher->is_exposing = true;
    kill(launcher->init, SIGKILL);
    tell_proxy(launcher, &(struct control_message){CONTROL_LIMIT_HIT, {SLICE("mounts")}});
    notices_add(&launcher->result->notices, NOTICE_FAILED, "the proxy's new policy",
                "the sandbox was ended, because %s", error.text);
}

static void on_note(void *context, const struct control_message *note) {
    struct launcher *launcher = context;
    if (note->type == CONTROL_LEARNED)
        learned_rules_add(&launcher->result->learned, note->fields[1], note->fields[2]);
    else if (note->type == CONTROL_REFUSED)
        summary_add(&launcher->result->refusals, note);
    else
        end_if_exposed(launcher, note);
}

bool launcher_run(const struct launch *launch, struct result *result, struct error *error) {
    struct launcher launcher = {
        .launch = launch,
        .result = result,
        .plan = {.arena = launch->arena,
                 .is_started_by_root = privilege_is_root(),
                 .has_own_network = !launch->network,
                 .root = {.arena = launch->arena,
                          .settings = &launcher.plan.settings,
                          .mounts = &launcher.plan.mounts,
                          .packaged = -1},
                 .command = launch->command,
                 .streams = STREAMS_NONE},
        .guards = {.arena = launch->arena, .notices = &result->notices, .facts = &launcher.survey.facts},
        .attachment = {.name = launch->network ? launch->network : result->id,
                       .greeting = launch->network ? CONTROL_WATCH : CONTROL_ATTACH_SANDBOX,
                       .listeners = {-1, -1},
                       .path = launch->control,
                       .connect = control_connect,
                       .proxy = launch->proxy,
                       .on_note = on_note,
                       .context = &launcher,
                       .profile = launch->profile},
        .terminal.master = -1,
        .init = -1,
        .inside = -1,
        .nftables = -1,
        .signals = -1,
    };
    bool has_run = launcher_set_up(&launcher, error) && start_command(&launcher, error);
    if (has_run) {
        uint64_t start = clock_now();
        supervise(&launcher);
        result->duration_ms = clock_now() - start;
        collect(&launcher);
        finish(&launcher);
    }
    clean_up(&launcher, has_run);
    return has_run;
}
