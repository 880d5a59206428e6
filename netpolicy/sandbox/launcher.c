#include "netpolicy/sandbox/launcher.h"

#include "base/process.h"
#include "base/secret_memory.h"
#include "base/system.h"
#include "netpolicy/limits/limits.h"
#include "netpolicy/sandbox/description.h"
#include "netpolicy/sandbox/guarded_paths.h"
#include "netpolicy/sandbox/launcher_state.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <time.h>

enum {
    DEFAULT_IDLE_MS = 30 * MINUTES
};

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
                                         .prompt = &launcher->prompt,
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
        launcher_end_stay(launcher);
    descriptor_close(&stay->starter);
    /* Set-up has freed a third of our memory, and there may be thousands of us. */
    malloc_trim(0);
    secret_memory_trim();
}

static bool send_input_to_guest(const struct launcher *launcher, struct error *error) {
    int input = streams_share_input(&launcher->plan.streams);
    return control_tell(launcher->inside, "gVisor",
                        &(struct control_message){CONTROL_DONE, {{0}}, {input}, 1}, error);
}

static bool start_command(struct launcher *launcher, struct error *error) {
    const struct launch *launch = launcher->launch;
    clock_gettime(CLOCK_REALTIME, &launcher->start_time);
    if (launch->say_reach)
        launch->say_reach(launch, &launcher->plan, launcher->spec.reach);
    if (launch->inspect)
        launch->inspect(launch, &launcher->plan, launcher->nftables, &launcher->rules);
    launcher_tell_proxy(
        launcher,
        &(struct control_message){
            CONTROL_STARTED, {slice_of(launch->name), slice_first(slice_of(launch->command[0]), PATH_MAX)}});

    terminal_take(&launcher->terminal);
    launcher->prompt.can_ask = launcher->plan.streams.has_terminal && prompt_is_possible();
    return control_tell(launcher->inside, SANDBOX, &(struct control_message){CONTROL_DONE}, error) &&
           (!plan_uses_gvisor(&launcher->plan) || launcher->plan.streams.has_terminal ||
            (send_input_to_guest(launcher, error) &&
             (!launch->stay || launcher_await_guest(launcher, error))));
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
    launcher_tell_proxy(launcher, &(struct control_message){CONTROL_LIMIT_HIT, {SLICE("mounts")}});
    notices_add(&launcher->result->notices, NOTICE_FAILED, "the proxy's new policy",
                "the sandbox was ended, because %s", error.text);
}

static void on_note(void *context, const struct control_message *note) {
    struct launcher *launcher = context;
    if (note->type == CONTROL_LEARNED)
        learned_rules_add(&launcher->result->learned, note->fields[1], note->fields[2]);
    else if (note->type == CONTROL_QUESTION || note->type == CONTROL_QUESTION_CLOSED)
        launcher_hear_question(launcher, note);
    else if (note->type == CONTROL_AUDITED)
        ssh_broker_settle(&launcher->broker, note->fields[0]);
    else if (note->type == CONTROL_USAGE)
        result_take_model_usage(launcher->result, note->fields[0], note->fields[1]);
    else if (note->type != CONTROL_REFUSED)
        end_if_exposed(launcher, note);
    else
        launcher_note_refusal(launcher, note);
}

static void send_answer(void *context, const struct control_message *answer) {
    launcher_tell_proxy(context, answer);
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
                       .profile = launch->profile,
                       .budget = {launch->flags.amounts[AMOUNT_MAX_TOKENS],
                                  launch->flags.amounts[AMOUNT_MAX_USD]}},
        .broker = {.plan = &launcher.plan.ssh,
                   .proxy = &launcher.attachment.proxy,
                   .on_refusal = launcher_note_refusal,
                   .context = &launcher,
                   .filter = -1},
        .relay.lifeline = -1,
        .entries.watcher = -1,
        .terminal.master = -1,
        .prompt = {.terminal = &launcher.terminal, .send = send_answer, .context = &launcher},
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
        launcher_supervise(&launcher);
        result->duration_ms = clock_now() - start;
        launcher_conclude(&launcher);
    }
    launcher_clean_up(&launcher, has_run);
    if (plan_uses_gvisor(&launcher.plan))
        restore_stream_flags(stream_flags);
    return has_run;
}
