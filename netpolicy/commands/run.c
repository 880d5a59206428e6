/* `run`, and the commands by which it starts the sandbox's init and its publisher. */
#include "base/control.h"
#include "base/file.h"
#include "base/process.h"
#include "conf/source.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/network/applied.h"
#include "netpolicy/network/publisher.h"
#include "netpolicy/sandbox/inside.h"
#include "netpolicy/sandbox/launcher.h"

#include <stdlib.h>
#include <unistd.h>

/* The credproxy beside this program: one found on PATH could be anyone's. */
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
                                 environ, (int[]){pair[1], policy}, 2, error);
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

static int run(struct invocation *invocation) {
    struct launch launch = {.arena = &invocation->arena};
    struct policy_source source = {0};
    string_vector host_ports = {0};
    const struct flag flags[] = {
        {"allow", .values = &source.allow_flags},   {"preset", .values = &source.preset_flags},
        {"proxy", .value = &launch.control},        {"netns", .value = &launch.network},
        {"ro", .values = &launch.flags.read_only},  {"rw", .values = &launch.flags.writable},
        {"env", .values = &launch.flags.variables}, {"publish", .values = &launch.published},
        {"host-port", .values = &host_ports},       {0},
    };
    invocation_parse(invocation, flags);
    launch.command = invocation->arguments;
    bool is_shared = launch.control || launch.network;
    if (is_shared && (source.allow_flags.count || source.preset_flags.count))
        invocation_reject(
            invocation, "on a shared proxy its policy alone decides, so --allow and --preset cannot be used");

    vector_each (text, &host_ports) {
        uint16_t port = 0;
        if (!port_parse(slice_of(*text), &port))
            invocation_reject(invocation, "--host-port takes a number from 1 to 65535, not '%s'", *text);
        vector_push(launch.arena, &launch.host_ports, port);
        vector_push(launch.arena, &source.allow_flags,
                    arena_format(launch.arena, "tcp://localhost:%u", port));
    }

    signal(SIGCHLD, SIG_DFL); /* were it ignored, no exit status would reach us */
    struct error error;
    if (!find_programs(&launch, &error))
        return error_report(false, &error, EXIT_SETUP_FAILED);
    struct ending ending = {0};
    pid_t keeper = -1;
    if (!is_shared && policy_source_read(launch.arena, invocation->policy_path, false, &source, &error))
        keeper = start_private_proxy(&launch, &source, &error);
    bool has_run = (is_shared ? find_shared_proxy(&launch, &error) : keeper > 0) &&
                   launcher_run(&launch, &ending, &error);
    if (keeper > 0)
        process_wait(keeper);
    if (ending.is_interrupted)
        raise(SIGINT); /* a shell stops its script only if we die of it too */
    return has_run ? ending.status : error_report(false, &error, EXIT_SETUP_FAILED);
}

static int run_init(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    inside_init(invocation->arguments);
}

static int run_publish(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    return publisher_run(invocation->arguments, (size_t)invocation->argument_count) ? EXIT_SUCCESS
                                                                                    : EXIT_FAILURE;
}

const struct command run_command = {
    "run",
    "[FLAGS] -- COMMAND [ARGUMENT...]",
    "Run a command in a new sandbox, with a private proxy or on a shared one",
    "      --allow URL      also allow this, with no credential\n"
    "      --preset NAME[:read]   also allow a service, with the key in its usual variable\n"
    "      --proxy SOCKET   use the shared proxy at this control socket\n"
    "      --netns NAME     join a network from `netpolicy apply`, and use its proxy (root only)\n"
    "      --ro PATH[:INSIDE]   mount a folder or file read-only\n"
    "      --rw PATH[:INSIDE]   mount one writable\n"
    "      --env NAME[=VALUE]   set a variable, or pass the caller's on\n"
    "      --publish [HOST_PORT:]PORT   let the host's localhost reach a server inside\n"
    "      --host-port PORT     let localhost:PORT inside reach the host's\n\n"
    "Exits as the command did; 125 if set-up failed, 126 or 127 if the command could not run.\n",
    run,
    EXIT_SETUP_FAILED,
    1,
    OPERANDS_ARE_A_COMMAND,
};

const struct command init_command = {
    "init", "-- COMMAND", .run = run_init, EXIT_SETUP_FAILED, 1, OPERANDS_ARE_A_COMMAND,
};

const struct command publish_command = {"publish",         "PORT...", .run = run_publish,
                                        EXIT_SETUP_FAILED, 1,         OPERANDS_ARE_A_COMMAND};
