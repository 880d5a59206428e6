/* `verify`, and the command that runs its probe with no sandbox. */
#include "base/file.h"
#include "base/landlock.h"
#include "base/process.h"
#include "base/system.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/commands/request.h"
#include "netpolicy/copy/kept.h"
#include "netpolicy/limits/limits.h"
#include "netpolicy/network/applied.h"
#include "netpolicy/verify/bait.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FACT "+ " /* after a boundary's name, this marks a detail to show, which is not a fault */

enum {
    START_PATIENCE_MS = 30 * SECONDS,
    END_PATIENCE_MS = 2 * SECONDS,
};

static const struct {
    const char *name;
    const char *holding;
} boundaries[] = {
    {"kernel", "no privilege, and none of the host's io_uring, keyrings or user namespaces"},
    {"files", "what is not mounted, writing to a read-only mount and the host's sockets are out of reach"},
    {"network", "the host's TCP, UDP and abstract sockets are out of reach"},
    {"credentials", "the caller's variables, processes and .env files are out of view"},
    {"lifetime", "killing the launcher ended every process"},
};

static void describe_limit(const struct plan *plan, enum controller controller, enum amount which,
                           uint64_t unit, const char *what) {
    uint64_t amount = limits_get(&plan->settings, which);
    const char *means = plan->cgroup.version == 1 ? "cgroup v1" : "cgroup v2";
    if (!plan->cgroup.groups[controller].path)
        means = controller == CONTROLLER_MEMORY ? "rlimit, for each process alone, since no cgroup can be had"
                                                : "rlimit";
    if (amount)
        dprintf(STDOUT_FILENO, "lifetime " FACT "%" PRIu64 " %s by %s\n", amount / unit, what, means);
}

static void describe_rules(const struct plan *plan, int nftables, const struct ruleset *rules,
                           const char *network) {
    struct nftables_state state;
    struct error error;
    if (!(network ? applied_read_rules(&(struct network){network}, rules, &state, &error)
                  : nftables_read(nftables, rules, &state, &error)))
        dprintf(STDOUT_FILENO, "network %s\n", error.text);
    else if (state.rule_count != rules->rules.count)
        dprintf(STDOUT_FILENO, "network the kernel has %zu rules in place of %zu; run `netpolicy apply`\n",
                state.rule_count, rules->rules.count);
    else
        dprintf(STDOUT_FILENO, "network " FACT "%zu rules read back from the kernel, default deny\n",
                state.rule_count);
}

static void inspect(const struct launch *launch, const struct plan *plan, int nftables,
                    const struct ruleset *rules) {
    dprintf(STDOUT_FILENO, "kernel " FACT "%s\n", plan_uses_gvisor(plan) ? "gVisor" : "seccomp");
    if (landlock_abi() && !plan_uses_gvisor(plan))
        dprintf(STDOUT_FILENO, "files " FACT "Landlock ABI %d\n", landlock_abi());
    else
        dprintf(STDOUT_FILENO, "files " FACT "no Landlock%s\n",
                plan_uses_gvisor(plan) ? " in gVisor"
                                       : ", which needs Linux 5.19 and landlock in its lsm= option");
    describe_rules(plan, nftables, rules, launch->network);
    describe_limit(plan, CONTROLLER_PIDS, AMOUNT_PIDS, 1, "processes");
    describe_limit(plan, CONTROLLER_MEMORY, AMOUNT_MEMORY, 1 << 20, "MiB");
    describe_limit(plan, CONTROLLER_CPU, AMOUNT_CPUS, 10, "% of a core");
}

_Noreturn static void launch_probe(struct request *request, const struct bait *bait, int output) {
    struct launch *launch = &request->launch;
    const char *command[1 + PROBE_ARGUMENT_COUNT + 1] = {PROBE_COMMAND};
    memcpy(command + 1, bait->arguments, sizeof bait->arguments);
    launch->command = (char **)command;
    launch->inspect = inspect;
    launch->captures_output = false;
    vector_push(launch->arena, &launch->flags.lists[SETTING_READ_ONLY],
                bait->arguments[PROBE_MOUNTED_FOLDER]);
    struct result result = {0};
    struct error error;
    dup2(output, STDOUT_FILENO);
    _exit(error_report(request_run(request, &result, &error), &error, EXIT_FAILURE));
}

/* True once `text` has `awaited` or, if that is NULL, once every writer has gone. */
static bool read_until(int pipe, const char *awaited, uint64_t limit_ms, struct buffer *text) {
    for (uint64_t now = clock_now(), deadline = now + limit_ms; now < deadline; now = clock_now()) {
        if (poll(&(struct pollfd){pipe, POLLIN}, 1, (int)(deadline - now)) <= 0)
            continue;
        ssize_t count = read(pipe, buffer_reserve(text, 4096), 4096);
        if (count <= 0)
            return !awaited;
        buffer_commit(text, (size_t)count);
        if (awaited && strstr(buffer_string(text), awaited))
            return true;
    }
    return false;
}

static bool print_boundary(size_t index, struct slice lines) {
    AUTO_BUFFER struct buffer faults = {0};
    AUTO_BUFFER struct buffer facts = {0};
    while (lines.length) {
        struct slice line = slice_take_until(&lines, '\n');
        if (slice_equals(slice_take_until(&line, ' '), slice_of(boundaries[index].name)) &&
            !slice_equals(line, SLICE("ok"))) {
            struct buffer *list = slice_take_prefix(&line, SLICE(FACT)) ? &facts : &faults;
            buffer_append_format(list, "; %.*s", SLICE_ARGS(line));
        }
    }
    bool holds = !buffer_length(&faults);
    printf("%-4s  %-11s  %s%s\n", holds ? "ok" : "FAIL", boundaries[index].name,
           holds ? boundaries[index].holding : buffer_string(&faults) + 2, buffer_string(&facts));
    return holds;
}

/* With no request, the probe runs with no sandbox, and every boundary should fail. */
static bool verify(struct request *request, const struct bait *bait, struct error *error) {
    char name[sizeof "verify-" + 12] = "verify-";
    random_hex(name + strlen(name), 12);
    if (request)
        request->launch.name = name;
    int ends[2];
    pid_t launcher = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (launcher < 0)
        return fail(error, "cannot start a launcher: %m");
    if (launcher == 0 && request)
        launch_probe(request, bait, ends[1]);
    if (launcher == 0 && dup2(ends[1], STDOUT_FILENO) >= 0 && dup2(ends[1], STDERR_FILENO) >= 0)
        probe_run((char **)bait->arguments);
    close(ends[1]);
    AUTO_CLOSE int output = ends[0];
    AUTO_BUFFER struct buffer lines = {0};
    bool has_run = read_until(output, "\n" PROBE_END "\n", START_PATIENCE_MS, &lines);
    kill(launcher, SIGKILL);
    process_wait(launcher);
    if (!has_run)
        return fail(error, "no sandbox could be started and probed with these settings");
    if (!read_until(output, NULL, END_PATIENCE_MS, &lines))
        buffer_append(&lines, SLICE("lifetime a process outlived its launcher\n"));
    if (bait_has_datagram(bait))
        buffer_append(&lines, SLICE("network a UDP server on the host can be reached\n"));
    cgroup_remove_abandoned(SIZE_MAX);
    kept_discard(name, &(struct error){0}); /* the copy that --copy may have left */
    bool holds = true;
    for (size_t i = 0; i < COUNT_OF(boundaries); i++)
        holds &= print_boundary(i, buffer_slice(&lines));
    return holds || fail(error, "a boundary does not hold");
}

static int verify_with_bait(struct invocation *invocation, struct request *request) {
    struct bait bait;
    struct error error;
    signal(SIGCHLD, SIG_DFL);
    bool holds = bait_lay(&bait, &invocation->arena, &error) && verify(request, &bait, &error);
    bait_remove(&bait);
    fflush(stdout);
    return error_report(holds, &error, EXIT_FAILURE);
}

static int run_verify(struct invocation *invocation) {
    struct request request;
    request_parse(invocation, &request, NULL);
    return verify_with_bait(invocation, &request);
}

static int run_bare(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    return verify_with_bait(invocation, NULL);
}

const struct command verify_command = {
    .name = "verify",
    .usage = "[FLAGS]",
    .summary = "Start a sandbox as `run` would, and show each boundary holding",
    .details =
        REQUEST_FLAGS_HELP "\nExits 0 if all hold, else 1. `netpolicy verify-bare` runs the same probes "
                           "with no sandbox, where all must fail.\n",
    .examples = {{"Check that sandboxes hold on this machine", "netpolicy verify"},
                 {"Check the flags that you mean to run with", "netpolicy verify --preset pypi --ro ."}},
    .run = run_verify,
    .usage_status = EXIT_USAGE,
};
const struct command probe_command = {
    .name = "verify-bare", .usage = "", .run = run_bare, .usage_status = EXIT_USAGE};
