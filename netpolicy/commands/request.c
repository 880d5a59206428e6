#include "netpolicy/commands/request.h"

#include "base/file.h"
#include "base/process.h"
#include "base/registry.h"
#include "base/system.h"
#include "init/protocol.h"
#include "netpolicy/commands/launch_details.h"
#include "netpolicy/commands/learn.h"
#include "netpolicy/network/applied.h"
#include "netpolicy/ssh/client_settings.h"
#include "netpolicy/survey/key_files.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void take_amounts(struct invocation *invocation, const char *const *texts,
                         struct sandbox_settings *flags) {
    struct error error;
    for (enum amount which = 0; which < AMOUNT_COUNT; which++)
        if (texts[which] && !amount_parse(which, texts[which], &flags->amounts[which], &error))
            invocation_reject(invocation, "--%s: %s", amount_infos[which].flag, error.text);
}

static void take_host_ports(struct invocation *invocation, const string_vector *texts,
                            struct request *request) {
    struct arena *arena = &invocation->arena;
    vector_each (text, texts) {
        uint16_t port = 0;
        if (!port_parse(slice_of(*text), &port))
            invocation_reject(invocation, "--host-port takes a number from 1 to 65535, not '%s'", *text);
        vector_push(arena, &request->launch.host_ports, port);
        vector_push(arena, &request->source.allow_flags, arena_format(arena, "tcp://localhost:%u", port));
    }
}

static const struct flag *join_flags(struct arena *arena, const struct flag *first,
                                     const struct flag *second) {
    VECTOR(struct flag) all = {0};
    for (; first->name; first++)
        vector_push(arena, &all, *first);
    for (; second && second->name; second++)
        vector_push(arena, &all, *second);
    vector_push(arena, &all, (struct flag){0});
    return all.items;
}

static void parse(struct invocation *invocation, struct request *request, bool stays,
                  const struct flag *own_flags) {
    struct launch *launch = &request->launch;
    *request = (struct request){.launch = {.arena = &invocation->arena}};
    string_vector *lists = launch->flags.lists;
    string_vector host_ports = {0};
    const char *amounts[AMOUNT_COUNT] = {0};
    bool is_noexec = false;
    bool has_no_tools = false;
    bool signs_commits = false;
#define AMOUNT(which) \
    { amount_infos[which].flag, .value = &amounts[which] }
    const struct flag flags[] = {
        {"allow", .values = &request->source.allow_flags},
        {"preset", .values = &request->source.preset_flags},
        {"profile", .value = &launch->profile},
        {"learn", .value = &request->learned_path},
        {"ask", &request->source.is_asking},
        {"proxy", .value = &launch->control},
        {"netns", .value = &launch->network},
        {"publish", .values = &launch->published},
        {"host-port", .values = &host_ports},
        {"socket", .values = &lists[SETTING_SOCKETS]},
        {"ssh", .values = &lists[SETTING_SSH]},
        {"sign-commits", &signs_commits},
        {"image", .values = &lists[SETTING_IMAGE]},
        {"ro", .values = &lists[SETTING_READ_ONLY]},
        {"rw", .values = &lists[SETTING_WRITABLE]},
        {"copy", .values = &lists[SETTING_COPIED]},
        {"hide", .values = &lists[SETTING_HIDDEN]},
        {"home", .values = &lists[SETTING_HOME]},
        {"env", .values = &lists[SETTING_VARIABLES]},
        {"noexec", &is_noexec},
        {"no-tools", &has_no_tools},
        AMOUNT(AMOUNT_TIMEOUT),
        AMOUNT(AMOUNT_MEMORY),
        AMOUNT(AMOUNT_CPUS),
        AMOUNT(AMOUNT_PIDS),
        AMOUNT(AMOUNT_OPEN_FILES),
        AMOUNT(AMOUNT_TMP_SIZE),
        AMOUNT(AMOUNT_ROOT_SIZE),
        AMOUNT(AMOUNT_MAX_OUTPUT),
        AMOUNT(AMOUNT_MAX_TOKENS),
        AMOUNT(AMOUNT_MAX_USD),
        AMOUNT(AMOUNT_RUNTIME),
        {"name", .value = &launch->name},
        {"json", &launch->captures_output},
        stays ? (struct flag)AMOUNT(AMOUNT_IDLE) : (struct flag){"fail-on-deny", &request->fails_on_deny},
        {0},
    };
    invocation_parse(invocation, join_flags(&invocation->arena, flags, own_flags));
    launch->command = invocation->arguments;
    launch->policy_path = invocation->policy_path;
    amounts[AMOUNT_NOEXEC] = is_noexec ? "true" : NULL;
    amounts[AMOUNT_TOOLS] = has_no_tools ? "false" : NULL;
    amounts[AMOUNT_SIGN_COMMITS] = signs_commits ? "true" : NULL;
    if ((launch->control || launch->network) &&
        (request->source.allow_flags.count || request->source.preset_flags.count || request->learned_path))
        invocation_reject(
            invocation,
            "on a shared proxy its policy alone decides, so --allow, --preset and --learn cannot be used");
    if ((launch->control || launch->network) && request->source.is_asking)
        invocation_reject(invocation, "on a shared proxy its policy alone decides, so --ask cannot be used; "
                                      "the operator can set `approvals: { unlisted: ask }`");
    if (request->learned_path && request->source.is_asking)
        invocation_reject(invocation, "--learn allows what --ask would ask about, so give only one of them");
    if (launch->network && launch->profile)
        invocation_reject(invocation,
                          "a network has the profile that `networks` gives it, so --profile cannot be used");
    request->source.profile = launch->profile;
    request->source.is_learning = request->learned_path != NULL;
    if (launch->name &&
        (!slice_is_word(slice_of(launch->name), "-_.") || strlen(launch->name) > SANDBOX_NAME_LIMIT))
        invocation_reject(invocation, "--name takes at most %d letters, digits, - _ and .",
                          SANDBOX_NAME_LIMIT);
    vector_each (path, &lists[SETTING_HIDDEN])
        if (access(*path, F_OK) < 0)
            invocation_reject(invocation, "cannot hide '%s': %m", *path);
    request->source.has_image = lists[SETTING_IMAGE].count > 0;
    take_amounts(invocation, amounts, &launch->flags);
    take_host_ports(invocation, &host_ports, request);
}

void request_parse(struct invocation *invocation, struct request *request, const struct flag *own_flags) {
    parse(invocation, request, false, own_flags);
}

void request_parse_staying(struct invocation *invocation, struct request *request,
                           const struct flag *own_flags) {
    parse(invocation, request, true, own_flags);
}

/* Takes the credproxy that is beside this program, since one found on PATH could be anyone's. */
static bool find_programs(struct launch *launch, struct error *error) {
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return fail(error, "cannot find this program's own file: %m");
    launch->programs.launcher = arena_format(launch->arena, "%s", self);
    launch->programs.proxy = path_absolute(launch->arena, path_parent(launch->arena, self), "credproxy");
    return true;
}

static pid_t start_private_proxy(struct launch *launch, const struct policy_source *source,
                                 struct error *error) {
    AUTO_CLOSE int policy = policy_source_pack(source, error);
    int pair[2];
    if (policy < 0 || !control_pair(pair, error))
        return -1;
    pid_t keeper = process_spawn(launch->programs.proxy, (const char *[]){"credproxy", "private", NULL},
                                 environ, (int[]){pair[1], policy, launch->registration}, 3, error);
    close(pair[1]);
    if (keeper < 0)
        close(pair[0]);
    launch->proxy = pair[0];
    return keeper;
}

static bool find_shared_proxy(struct launch *launch, struct error *error) {
    if (launch->network) {
        if (!privilege_is_root())
            return fail(error,
                        "--netns needs root; without it, --proxy SOCKET gives a network of the same kind");
        const char *recorded = applied_control(launch->arena, launch->network);
        if (!recorded)
            return fail(error, "the network '%s' is not applied; run `netpolicy apply`", launch->network);
        launch->control = launch->control ? launch->control : recorded;
    }
    launch->proxy = control_connect(launch->control, error);
    return launch->proxy >= 0;
}

static bool read_policy(struct request *request, struct error *error) {
    struct launch *launch = &request->launch;
    if (!project_policies_find(launch->arena, &request->projects, error))
        return false;
    if (launch->control || launch->network)
        return true;
    project_policies_apply(launch->arena, &request->projects, &request->source);
    return policy_source_read(launch->arena, launch->policy_path, false, &request->source, error);
}

static void tell_of_projects(const struct request *request, bool is_private, struct notices *notices) {
    vector_each (project, &request->projects) {
        const char *remark = is_private ? project_policy_remark(project)
                                        : "ignored, since on a shared proxy its policy alone decides";
        if (remark)
            notices_add(notices, NOTICE_IGNORED, project->path, "%s", remark);
    }
}

static bool allow_ssh_tunnels(struct request *request, struct error *error) {
    struct arena *arena = request->launch.arena;
    vector_each (target, &request->launch.flags.lists[SETTING_SSH]) {
        struct ssh_settings settings;
        if (!ssh_settings_read(arena, *target, &settings, error))
            return fail_within(error, "--ssh %s", *target);
        vector_push(arena, &request->source.ssh_tunnels, ssh_settings_url(arena, &settings));
    }
    return true;
}

static bool launch_with_private_proxy(struct request *request, struct result *result, struct error *error) {
    struct launch *launch = &request->launch;
    AUTO_CLOSE int folder = -1;
    if (!allow_ssh_tunnels(request, error) ||
        (request->learned_path && (folder = learn_begin(request, error)) < 0))
        return false;
    if (request->source.preset_flags.count || request->source.text.length || request->source.layers.count)
        key_files_offer(launch->arena, &request->source);
    pid_t keeper = start_private_proxy(launch, &request->source, error);
    if (keeper < 0)
        return false;
    bool has_run = launcher_run(launch, result, error);
    process_wait(keeper);
    if (has_run && folder >= 0 && !learn_finish(request, folder, &result->learned, error))
        result->exit_code = error_report(false, error, result->exit_code ? result->exit_code : EXIT_FAILURE);
    return has_run;
}

static bool register_and_launch(void *context, struct result *result, struct error *error) {
    struct request *request = context;
    struct launch *launch = &request->launch;
    bool is_private = !launch->control && !launch->network;
    launch_details_publish(result->id, launch->command); /* first, so that a registered sandbox has them */
    launch->registration = -1;
    tell_of_projects(request, is_private, &result->notices);
    bool has_run = doors_open(&launch->doors, result->id, launch->name, launch->stay != NULL, error) &&
                   (launch->registration = registry_add(result->id, launch->name, is_private, error)) >= 0 &&
                   find_programs(launch, error) &&
                   (is_private ? launch_with_private_proxy(request, result, error)
                               : find_shared_proxy(launch, error) && launcher_run(launch, result, error));
    doors_close(&launch->doors);
    descriptor_close(&launch->registration);
    return has_run;
}

bool request_run(struct request *request, struct result *result, struct error *error) {
    signal(SIGCHLD, SIG_DFL); /* if our parent left it ignored, no child's exit status would reach us */
    random_hex(result->id, sizeof result->id - 1);
    return read_policy(request, error) && register_and_launch(request, result, error);
}

/* The policy is read first, since it may come through a descriptor that the launcher does not keep. */
bool request_begin(struct request *request, bool is_tied, struct staying *staying, struct error *error) {
    return read_policy(request, error) &&
           staying_begin(staying, &request->launch, is_tied, register_and_launch, request, error);
}

int request_conclude(struct result *result, const struct error *failure, bool is_json, bool fails_on_deny,
                     bool has_private_proxy) {
    if (failure) {
        result->exit_code = error_report(false, failure, EXIT_SETUP_FAILED);
        log_append(&result->output[STDERR_FILENO], "%s", failure->text);
    }
    if (fails_on_deny && summary_count_notable(&result->refusals) && !result->exit_code)
        result->exit_code = EXIT_REFUSED;
    result_print(result, is_json, has_private_proxy);
    if (result->is_interrupted && fflush(stdout) == 0)
        raise(SIGINT); /* a shell stops its script only if we die of it too */
    return result->exit_code;
}
