/* Builds a sandbox from the outside. inside.h has the order of the messages. */
#include "base/file.h"
#include "base/folder.h"
#include "base/process.h"
#include "base/system.h"
#include "certs/bundle.h"
#include "init/protocol.h"
#include "netpolicy/copy/copies.h"
#include "netpolicy/limits/limits.h"
#include "netpolicy/limits/visible.h"
#include "netpolicy/mounts/mount_plan.h"
#include "netpolicy/mounts/trees.h"
#include "netpolicy/network/applied.h"
#include "netpolicy/rootfs/git_settings.h"
#include "netpolicy/rootfs/home_files.h"
#include "netpolicy/rootfs/packaged.h"
#include "netpolicy/rootfs/php.h"
#include "netpolicy/runtimes/gvisor.h"
#include "netpolicy/sandbox/environment.h"
#include "netpolicy/sandbox/init_file.h"
#include "netpolicy/sandbox/inside.h"
#include "netpolicy/sandbox/launcher_state.h"
#include "netpolicy/sandbox/on_image.h"
#include "netpolicy/survey/key_files.h"
#include "netpolicy/survey/survey.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    /* The holder of a named network attaches it a moment after the proxy starts, so CONTROL_WATCH is retried.
     */
    WATCH_PATIENCE_MS = 1 * SECONDS,
    WATCH_RETRY_MS = 20,
    CLEARED_BY_A_LAUNCH = 200, /* so that a launch takes no longer beside thousands of sandboxes */
};

sigset_t launcher_signals(void) {
    sigset_t signals = watched_signals();
    sigaddset(&signals, SIGNAL_TO_KILL);
    return signals;
}

/* A shared proxy enforces only its own policy, so -c may name that file and no other. */
static bool check_policy_flag(const struct launch *launch, const struct sandbox_spec *spec,
                              struct error *error) {
    if (!launch->control || !launch->policy_path)
        return true;
    AUTO_FREE char *given = realpath(launch->policy_path, NULL);
    const char *wanted = given ? given : path_absolute(launch->arena, NULL, launch->policy_path);
    vector_each (guarded, &spec->guarded) {
        AUTO_FREE char *own = realpath(guarded->path, NULL);
        if (strcmp(wanted, own ? own : guarded->path) == 0)
            return true;
    }
    return fail(error,
                "-c %s: on a shared proxy its policy alone decides, and this is another file; remove -c",
                launch->policy_path);
}

static bool plan_ports(struct launcher *launcher, const struct launch *launch,
                       const struct sandbox_spec *spec, struct error *error) {
    vector_each (port, &launch->host_ports)
        if (!port_is_listed(&spec->host_ports, *port))
            return fail(error,
                        "--host-port %u: on a shared proxy its policy alone decides; add "
                        "`tcp://localhost:%u` under `allow`",
                        *port, *port);
    launcher->plan.host_ports = spec->host_ports;
    struct endpoint guest = {gvisor_guest_address, GUEST_FIRST_PUBLISHED_PORT};
    bool is_listening =
        publisher_listen(&launcher->publisher, launch->arena, &launch->published, &spec->host_ports,
                         plan_uses_gvisor(&launcher->plan) ? &guest : NULL, error);
    launcher->plan.published = launcher->publisher.ports;
    launcher->rules = applied_ruleset(
        launch->arena, &(struct network){GVISOR_GATE, plan_uses_gvisor(&launcher->plan)}, &spec->host_ports);
    return is_listening;
}

static bool plan_streams(struct plan *plan, bool is_captured, struct error *error) {
    streams_plan(&plan->streams, is_captured, plan->settings.amounts[AMOUNT_MAX_OUTPUT]);
    plan->streams.keeps_sockets = plan_uses_gvisor(plan);
    return streams_open(&plan->streams, plan->is_started_by_root, error);
}

static void tell_what_is_left_out(struct launcher *launcher) {
    struct notices *notices = &launcher->result->notices;
    vector_each (note, &launcher->spec.notes)
        notices_add(notices, NOTICE_IGNORED, note->subject, "%s", note->text);
    vector_each (path, &launcher->plan.mounts.left_out)
        notices_add(notices, NOTICE_IGNORED, *path,
                    "not mounted as the project's policy asks, since your own mount of it decides");
}

static bool plan_files(struct launcher *launcher, const struct launch *launch, struct error *error) {
    struct plan *plan = &launcher->plan;
    struct result *result = launcher->result;
    tell_what_is_left_out(launcher);
    if (plan->mounts.user.count)
        guards_recover(&launcher->guards);
    if (!plan->root.image)
        plan->root.packaged = packaged_add_mount(plan->arena, &plan->mounts);
    launcher->guards.needs_watcher = plan_drops_setuid_bits(plan);
    launcher->survey.image = plan->root.image ? plan->root.image->digest : NULL;
    launcher->survey.image_ids = plan->image_ids;
    launcher->survey.are_covers_final = plan_uses_gvisor(plan);
    if (!survey_mounts(&launcher->survey, error) ||
        !exposure_check_covered(plan->arena, &plan->mounts, &launcher->spec.guarded, error) ||
        (plan->root.image && !on_image_add_mounts(plan, error)) ||
        !guards_start(&launcher->guards, result->id, &plan->mounts.user, error))
        return false;
    key_files_taint_mounted(&plan->mounts.user);
    plan->watcher = launcher->guards.watcher;
    plan->has_removable_covers = launcher->survey.has_removable_covers;
    return copies_open(&launcher->copies, plan->arena, &plan->mounts.user, &result->notices,
                       launch->name ? launch->name : result->id, plan_inside_id(plan), error);
}

static bool plan_mounts(struct plan *plan, const struct sandbox_spec *spec, const struct programs *programs,
                        struct error *error) {
    if (!mounts_plan(plan->arena, &plan->mounts, &plan->settings, error))
        return false;
    plan->working_directory =
        mounts_working_directory(plan->arena, &plan->mounts, on_image_working_directory(plan));
    return exposure_check(plan->arena, &plan->mounts, &spec->guarded, programs, error);
}

static bool plan_tools(struct launcher *launcher) {
    struct plan *plan = &launcher->plan;
    plan->tools = (struct tools){.arena = plan->arena,
                                 .mounts = &plan->mounts,
                                 .settings = &plan->settings,
                                 .guarded = &launcher->spec.guarded,
                                 .files = &plan->root.files,
                                 .notices = &launcher->result->notices};
    if (!plan->root.image)
        tools_plan(&plan->tools, plan->command[0]);
    return true;
}

static bool check_root_size(const struct plan *plan, const struct launch *launch, struct error *error) {
    return plan->root.image || !launch->flags.amounts[AMOUNT_ROOT_SIZE] ||
           fail(error, "--root-size needs --image; without one, --tmp-size limits what the sandbox writes");
}

static bool check_budget(const struct plan *plan, struct error *error) {
    static const enum amount budgets[] = {AMOUNT_MAX_TOKENS, AMOUNT_MAX_USD};
    for (size_t i = 0; i < COUNT_OF(budgets); i++)
        if (!plan->has_own_network && limits_get(&plan->settings, budgets[i]))
            return fail(error,
                        "the runs in a named network are one sandbox to the proxy, so --%s and sandbox.%s "
                        "cannot limit one of them; put `budget` on a rule instead",
                        amount_infos[budgets[i]].flag, amount_infos[budgets[i]].key);
    return true;
}

static bool check_runtime(const struct plan *plan, struct error *error) {
    struct guest guest = plan_guest(plan);
    return !plan_uses_gvisor(plan) || gvisor_check(&guest, plan->has_own_network, error);
}

static bool make_plan(struct launcher *launcher, const struct launch *launch, struct error *error) {
    struct plan *plan = &launcher->plan;
    struct sandbox_spec *spec = &launcher->spec;
    struct git_run git;
    launcher->survey = (struct survey){.arena = plan->arena,
                                       .mounts = &plan->mounts,
                                       .hidden = &plan->settings.lists[SETTING_HIDDEN],
                                       .guarded = &spec->guarded,
                                       .notices = &launcher->result->notices,
                                       .is_started_by_root = plan->is_started_by_root};
    spec->wants_reach = launch->say_reach != NULL;
    git_settings_ask(&git);
    cgroup_remove_abandoned(CLEARED_BY_A_LAUNCH);
    bool is_planned =
        spec_receive(launcher->attachment.proxy, launch->profile, launch->network, plan->arena, spec,
                     error) &&
        check_policy_flag(launch, spec, error) &&
        spec_merge_flags(plan->arena, spec, &launch->flags, launch->control != NULL, &plan->settings,
                         error) &&
        check_budget(plan, error) && on_image_open(plan, spec, error) &&
        check_root_size(plan, launch, error) && plan_streams(plan, launch->captures_output, error) &&
        plan_mounts(plan, spec, &launch->programs, error) && plan_tools(launcher) &&
        host_sockets_plan(launcher, error) && environment_plan(plan, spec, error) &&
        plan_ports(launcher, launch, spec, error) && check_runtime(plan, error) &&
        cgroup_make(&plan->cgroup, plan->arena, launcher->result->id, &plan->settings,
                    plan_uses_gvisor(plan) ? GVISOR_OWN_PIDS : 1, error) &&
        visible_add_cgroups(plan->arena, &plan->mounts, &plan->cgroup, &plan->settings, error) &&
        home_files_check(plan->arena, &spec->files, &plan->mounts, &launcher->result->notices, error) &&
        plan_files(launcher, launch, error) &&
        (!plan->is_started_by_root || trees_open(&plan->mounts, true, error)) &&
        (!launch->network || applied_enter(launch->network, error));
    /* A gVisor guest can start only a program that has a path in its root. */
    plan->cached_init = plan_uses_gvisor(plan) ? NULL : init_file_cache_path(plan->arena);
    /* A private proxy has a CA of its own, and in an image the bundle can be changed. */
    if (launch->stay && launch->control && !plan->root.image) {
        const char *name =
            arena_format(plan->arena, "bundle-%04x", slice_stable_hash(slice_of(launch->control)));
        plan->shared_bundle = shared_file_path(plan->arena, name);
        plan->shared_java_store = shared_file_path(plan->arena, arena_format(plan->arena, "%s.java", name));
    }
    vector_each (file, &spec->files)
        generated_files_add(plan->arena, &plan->root.files, home_files_place(plan->arena, file->path),
                            slice_of(file->text));
    if (!plan->root.image)
        php_add_settings(plan->arena, &plan->root.files);
    struct error unheeded; /* the first cause is the one to report */
    is_planned &= git_settings_add(&git, &launcher->survey, plan->ssh.git_settings, &plan->root.files,
                                   is_planned ? error : &unheeded);
    if (plan->root.image)
        on_image_keep_git_settings(plan);
    return is_planned;
}

static bool map_ids(const struct plan *plan, pid_t process, struct error *error) {
    struct id_pair pairs[GVISOR_ID_COUNT] = {{{INSIDE_ID, INSIDE_ID}, {geteuid(), getegid()}}};
    size_t count = plan_uses_gvisor(plan) ? GVISOR_ID_COUNT : 1;
    if (plan->is_started_by_root)
        pairs[0].outside = (struct identity){SANDBOX_ID, SANDBOX_ID};
    return (plan->root.image ? on_image_choose_ids(plan, pairs, &count, error)
                             : count == 1 || gvisor_add_ids(plan->is_started_by_root, pairs, error)) &&
           namespaces_map(process, pairs, count, error);
}

static bool start_first_process(struct launcher *launcher, struct error *error) {
    struct plan *plan = &launcher->plan;
    sigset_t signals = launcher_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    launcher->signals = signalfd(-1, &signals, SFD_CLOEXEC);
    int pair[2];
    if (launcher->signals < 0)
        return fail(error, "cannot watch signals: %m");
    if (!control_pair(pair, error))
        return false;
    launcher->inside = pair[0];
    launcher->init = namespaces_fork(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC |
                                         CLONE_NEWUTS | (plan->has_own_network ? CLONE_NEWNET : 0),
                                     cgroup_for_fork(&plan->cgroup), error);
    if (launcher->init == 0) {
        close(pair[0]);
        close(launcher->attachment.proxy);
        inside_build(plan, pair[1]);
    }
    close(pair[1]);
    trees_close(&plan->mounts);
    /* A failed write must not kill the launcher before it has the command's exit status. These are ignored
     * only after the fork, or the command would inherit that. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    init_file_fill_cache(plan->arena, plan->cached_init);
    return launcher->init > 0 && guards_show_sandbox(&launcher->guards, launcher->init, error) &&
           map_ids(plan, launcher->init, error) &&
           control_tell(launcher->inside, SANDBOX, &(struct control_message){CONTROL_DONE}, error);
}

static bool take_listeners(struct launcher *launcher, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message sockets;
    if (!control_hear(launcher->inside, SANDBOX, &storage, &sockets, error))
        return false;
    if (sockets.descriptor_count != 3)
        return fail(error, "cannot take the sandbox's sockets: too many open files");
    launcher->attachment.listeners = (struct listeners){sockets.descriptors[0], sockets.descriptors[1]};
    launcher->nftables = sockets.descriptors[2];
    return true;
}

/* For the next sandbox on this proxy. A failure only costs that one a copy of its own. */
static void share(struct arena *arena, const char *path, struct slice content) {
    if (!folder_file_equals(AT_FDCWD, path, content))
        shared_file_write(arena, path, content);
}

static void share_trust(const struct plan *plan, const struct control_message *trust) {
    AUTO_BUFFER struct buffer bundle = {0};
    AUTO_BUFFER struct buffer java_store = {0};
    struct error ignored;
    if (!plan->shared_bundle || !bundle_begin(&bundle, &ignored))
        return;
    buffer_append(&bundle, trust->fields[0]);
    share(plan->arena, plan->shared_bundle, buffer_slice(&bundle));
    if (trust->descriptor_count && descriptor_read_whole(trust->descriptors[0], &java_store))
        share(plan->arena, plan->shared_java_store, buffer_slice(&java_store));
}

static bool pass_on_trust(struct launcher *launcher, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message trust;
    bool is_passed = control_hear(launcher->attachment.proxy, "the proxy", &storage, &trust, error) &&
                     control_tell(launcher->inside, SANDBOX, &trust, error);
    if (is_passed) {
        launcher->plan.authority =
            arena_copy(launcher->plan.arena, trust.fields[0].data, trust.fields[0].length);
        share_trust(&launcher->plan, &trust);
    }
    control_close_descriptors(&trust);
    return is_passed;
}

static bool take_writable_layer(struct launcher *launcher, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message layer;
    if (!control_hear(launcher->inside, SANDBOX, &storage, &layer, error))
        return false;
    if (layer.descriptor_count != 1)
        return fail(error, "cannot take the sandbox's writable layer: too many open files");
    launcher->plan.root.writable_layer = layer.descriptors[0];
    return true;
}

/* Also takes the master of the sandbox's terminal, if it has one. */
static bool await_init(struct launcher *launcher, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message message;
    if (launcher->plan.streams.has_terminal) {
        if (!control_hear(launcher->inside, SANDBOX, &storage, &message, error))
            return false;
        launcher->terminal.master = message.descriptor_count ? message.descriptors[0] : -1;
    }
    return control_hear(launcher->inside, SANDBOX, &storage, &message, error);
}

static bool publish(struct launcher *launcher, struct error *error) {
    /* The launcher has itself entered a named network, so there any socket that it made belongs to that
     * network. */
    int inside = launcher->plan.has_own_network ? launcher->attachment.listeners.tcp : launcher->inside;
    return publisher_start(&launcher->publisher, launcher->plan.arena, inside, error);
}

static bool await_attachment(struct attachment *attachment, struct error *error) {
    uint64_t deadline = clock_now() + WATCH_PATIENCE_MS;
    while (!attachment_await_answer(attachment, error)) {
        if (attachment->greeting != CONTROL_WATCH || clock_now() > deadline)
            return false;
        poll(NULL, 0, WATCH_RETRY_MS);
        if (!attachment_greet(attachment, error))
            return false;
    }
    return true;
}

/* The proxy makes its CA and starts its worker while the sandbox is built. */
bool launcher_set_up(struct launcher *launcher, struct error *error) {
    if (!make_plan(launcher, launcher->launch, error))
        return false;
    if (!start_first_process(launcher, error) ||
        (launcher->plan.has_own_network && !take_listeners(launcher, error)) ||
        !attachment_greet(&launcher->attachment, error) || !pass_on_trust(launcher, error) ||
        (launcher->plan.root.image && !take_writable_layer(launcher, error)) ||
        !await_init(launcher, error)) {
        if (!launcher->plan.is_started_by_root)
            namespaces_explain(error);
        return false;
    }
    return await_attachment(&launcher->attachment, error) && publish(launcher, error) &&
           host_sockets_start(launcher, error) && guards_await(&launcher->guards, error);
}
