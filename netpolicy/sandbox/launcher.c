#include "netpolicy/sandbox/launcher.h"

#include "base/process.h"
#include "base/system.h"
#include "init/protocol.h"
#include "netpolicy/copy/copies.h"
#include "netpolicy/limits/limits.h"
#include "netpolicy/mounts/exposure.h"
#include "netpolicy/mounts/trees.h"
#include "netpolicy/rootfs/programs.h"
#include "netpolicy/sandbox/description.h"
#include "netpolicy/sandbox/guarded_paths.h"
#include "netpolicy/sandbox/launcher_state.h"
#include "netpolicy/sandbox/on_image.h"
#include "netpolicy/sandbox/spec.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    WATCH_SIGNALS,
    WATCH_INSIDE,
    WATCH_GUARDS,
    WATCH_ENTRIES,
    WATCH_ATTACHMENT,
    WATCH_STREAMS = WATCH_ATTACHMENT + ATTACHMENT_POLL_COUNT,
    WATCH_TERMINAL = WATCH_STREAMS + STREAM_COUNT,
    WATCH_COUNT = WATCH_TERMINAL + TERMINAL_POLL_COUNT,
};

enum {
    DEFAULT_IDLE_MS = 30 * MINUTES,
    GUEST_START_MINUTES = 5,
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

static void end_stay(struct launcher *launcher) {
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
    if (number == SIGCONT)
        terminal_take(&launcher->terminal);
    if (launcher->launch->stay &&
        (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGNAL_TO_KILL)) {
        end_stay(launcher);
    } else if (number == SIGTSTP) {
        suspend(launcher);
    } else if (number == SIGWINCH && launcher->terminal.master >= 0) {
        terminal_copy_size(&launcher->terminal);
    } else if (number != SIGCHLD) {
        kill(launcher->init, number == SIGNAL_TO_KILL ? SIGKILL : number);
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
    else if (news.type == CONTROL_STOPPED && launcher->init > 0 && launcher->plan.has_terminal)
        suspend(launcher);
    else
        entries_hear_init(&launcher->entries, &news);
    control_close_descriptors(&news);
}

/* Of two limits for poll(), in which -1 means none. */
static int sooner(int a, int b) {
    return a < 0 || (b >= 0 && b < a) ? b : a;
}

static void supervise(struct launcher *launcher) {
    int guards = launcher->guards.hang_ups ? launcher->guards.hang_ups : -1;
    while (launcher->init > 0) {
        if (launcher->launch->stay || launcher->entries.last_serial)
            entries_announce(&launcher->entries);
        struct pollfd watched[WATCH_COUNT] = {{launcher->signals, POLLIN},
                                              {launcher->inside, POLLIN},
                                              {guards, POLLIN},
                                              {launcher->entries.watcher, POLLIN}};
        streams_prepare(&launcher->plan.streams, watched + WATCH_STREAMS);
        terminal_prepare(&launcher->terminal, watched + WATCH_TERMINAL);
        int patience = attachment_prepare(&launcher->attachment, watched + WATCH_ATTACHMENT);
        if (!launcher->launch->stay || launcher->entries.visit_count)
            patience = sooner(patience, launcher->root_gauge.patience);
        if (poll(watched, WATCH_COUNT, sooner(patience, entries_time_left(&launcher->entries))) < 0)
            continue;
        root_gauge_look(&launcher->root_gauge);
        bool was_away = launcher->attachment.proxy < 0;
        attachment_handle(&launcher->attachment, watched + WATCH_ATTACHMENT);
        launcher->entries.is_known_to_proxy &= !was_away;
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
        if (watched[WATCH_ENTRIES].revents)
            entries_handle(&launcher->entries);
        if (entries_time_left(&launcher->entries) == 0)
            end_stay(launcher);
        if (watched[WATCH_SIGNALS].revents)
            handle_signal(launcher);
    }
    while (launcher->inside >= 0)
        hear_init(launcher);
    entries_close(&launcher->entries, launcher->result);

    /* Init has gone, so pending signals are dropped. Later ones are unblocked, so that Ctrl-C still ends a
     * launcher that is waiting for a stalled proxy. */
    sigset_t signals = launcher_signals();
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        continue;
    signals = watched_signals();
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

static void explain(const struct launcher *launcher) {
    AUTO_BUFFER struct buffer lines = {0};
    const struct plan *plan = &launcher->plan;
    struct result *result = launcher->result;
    for (enum amount limit = 0; limit < AMOUNT_COUNT; limit++)
        if (result_has_hit(result, limit))
            tell_proxy(launcher,
                       &(struct control_message){CONTROL_LIMIT_HIT, {slice_of(amount_infos[limit].key)}});
    if (!launcher->has_stayed) /* else each command has been told of the limits that it hit */
        result_explain_limits(result, plan->streams.is_captured, &lines);
    const char *advice = result->exit_code == EXIT_NOT_FOUND && !plan->root.image
                             ? programs_advise(plan->arena, &plan->mounts, plan->command[0])
                             : NULL;
    if (advice)
        log_append(&lines, "%s", advice);
    result_say(result, plan->streams.is_captured, buffer_slice(&lines));
}

static void collect(struct launcher *launcher) {
    struct result *result = launcher->result;
    terminal_close(&launcher->terminal);
    streams_drain(&launcher->plan.streams);
    result_take_streams(result, &launcher->plan.streams);
    if (!guards_finish(&launcher->guards) && !result->exit_code)
        result->exit_code = EXIT_FAILURE;
    struct cgroup_usage usage = cgroup_read_usage(&launcher->plan.cgroup);
    usage.memory_peak = usage.memory_peak ? usage.memory_peak : result->usage.memory_peak;
    result->usage = usage;
    root_gauge_look(&launcher->root_gauge);
    result->is_root_full = root_gauge_was_hit(&launcher->root_gauge, 0, result->exit_code);
    explain(launcher);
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
    descriptor_close(&launcher->entries.watcher);
    descriptor_close(&launcher->inside);
    descriptor_close(&launcher->nftables);
    descriptor_close(&launcher->signals);
    descriptor_close(&launcher->plan.root.packaged);
    on_image_close(&launcher->plan);
}

static bool open_entries(struct launcher *launcher, struct error *error) {
    static struct log none = {.file = -1};
    const struct sandbox_settings *settings = &launcher->plan.settings;
    struct stay *stay = launcher->launch->stay;
    launcher->root_gauge.layer = limits_root_size(settings) ? launcher->plan.root.writable_layer : -1;
    launcher->entries = (struct entries){.plan = &launcher->plan,
                                         .spec = &launcher->spec,
                                         .doors = &launcher->launch->doors,
                                         .id = launcher->result->id,
                                         .description = description_make(launcher),
                                         .log = stay ? &stay->log : &none,
                                         .root_gauge = &launcher->root_gauge,
                                         .unclaimed = stay ? &launcher->result->refusals : NULL,
                                         .init = &launcher->inside,
                                         .proxy = &launcher->attachment.proxy};
    if (stay)
        launcher->entries.idle_ms = settings->amounts[AMOUNT_IDLE] || stay->is_tied
                                        ? limits_get(settings, AMOUNT_IDLE)
                                        : DEFAULT_IDLE_MS;
    return entries_open(&launcher->entries, error);
}

/* The starter shows what was said so far, with what is hidden from the sandbox. */
static void tell_starter(struct launcher *launcher) {
    AUTO_BUFFER struct buffer said = {0};
    struct stay *stay = launcher->launch->stay;
    struct control_number shown;
    notices_print(&launcher->result->notices);
    notices_free(&launcher->result->notices);
    log_take(&stay->log, SIZE_MAX, &said);
    if (!stay->is_tied)
        prctl(PR_SET_PDEATHSIG, 0);
    if (!control_send(stay->starter,
                      &(struct control_message){CONTROL_DONE,
                                                {slice_of(launcher->result->id),
                                                 slice_of(launcher->entries.description),
                                                 control_format_number(&shown, stay->log.shown)}}))
        end_stay(launcher);
    descriptor_close(&stay->starter);
    malloc_trim(0); /* set-up has freed a third of our memory, and there may be thousands of us */
}

static bool send_input_to_guest(const struct launcher *launcher, struct error *error) {
    int input = streams_share_input(&launcher->plan.streams);
    return control_tell(launcher->inside, "gVisor",
                        &(struct control_message){CONTROL_DONE, {{0}}, {input}, 1}, error);
}

/* A busy machine may need far longer for this than for any other answer, so signals are heeded meanwhile. */
static bool await_guest(struct launcher *launcher, struct error *error) {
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

static bool start_command(struct launcher *launcher, struct error *error) {
    const struct launch *launch = launcher->launch;
    clock_gettime(CLOCK_REALTIME, &launcher->start_time);
    if (launch->inspect)
        launch->inspect(launch, &launcher->plan, launcher->nftables, &launcher->rules);
    tell_proxy(launcher, &(struct control_message){
                             CONTROL_STARTED,
                             {slice_of(launch->name), slice_first(slice_of(launch->command[0]), PATH_MAX)}});

    terminal_take(&launcher->terminal);
    return control_tell(launcher->inside, SANDBOX, &(struct control_message){CONTROL_DONE}, error) &&
           (!plan_has_guest_channel(&launcher->plan) ||
            (send_input_to_guest(launcher, error) && (!launch->stay || await_guest(launcher, error))));
}

static void end_if_exposed(struct launcher *launcher, const struct control_message *spec_item) {
    AUTO_ARENA struct arena arena = {0};
    struct guarded_path guarded;
    struct error error;
    if (!spec_read_guarded_path(&arena, spec_item, &guarded))
        return;
    guarded_paths_add(launcher->plan.arena, &launcher->spec.guarded, &guarded);
    if (launcher->init <= 0 || launcher->is_exposing ||
        exposure_check_path(&launcher->plan.mounts, &launcher->start_time, &guarded, &error))
        return;
    launcher->is_exposing = true;
    kill(launcher->init, SIGKILL);
    tell_proxy(launcher, &(struct control_message){CONTROL_LIMIT_HIT, {SLICE("mounts")}});
    notices_add(&launcher->result->notices, NOTICE_FAILED, "the proxy's new policy",
                "the sandbox was ended, because %s", error.text);
}

static void note_refusal(struct launcher *launcher, const struct control_message *refusal) {
    if (!launcher->launch->stay) /* a run reports all that happened in it */
        summary_add(&launcher->result->refusals, refusal);
    entries_note_refusal(&launcher->entries, refusal);
}

static void on_note(void *context, const struct control_message *note) {
    struct launcher *launcher = context;
    if (note->type == CONTROL_LEARNED)
        learned_rules_add(&launcher->result->learned, note->fields[1], note->fields[2]);
    else if (note->type != CONTROL_REFUSED)
        end_if_exposed(launcher, note);
    else
        note_refusal(launcher, note);
}

/* gVisor makes the streams that it gets non-blocking, which the caller's next program would not expect. */
static void restore_stream_flags(const int flags[STREAM_COUNT]) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        fcntl(stream, F_SETFL, flags[stream]);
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
                          .packaged = -1,
                          .writable_layer = -1},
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
        .entries.watcher = -1,
        .terminal.master = -1,
        .init = -1,
        .inside = -1,
        .nftables = -1,
        .signals = -1,
    };
    int stream_flags[STREAM_COUNT];
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        stream_flags[stream] = fcntl(stream, F_GETFL);
    bool has_run = launcher_set_up(&launcher, error) && open_entries(&launcher, error) &&
                   start_command(&launcher, error);
    if (has_run) {
        uint64_t start = clock_now();
        if (launch->stay)
            tell_starter(&launcher);
        supervise(&launcher);
        result->duration_ms = clock_now() - start;
        collect(&launcher);
        finish(&launcher);
    }
    clean_up(&launcher, has_run);
    if (plan_uses_gvisor(&launcher.plan))
        restore_stream_flags(stream_flags);
    return has_run;
}
