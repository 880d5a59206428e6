#include "netpolicy/sandbox/inside.h"

#include "base/control.h"
#include "base/file.h"
#include "base/process.h"
#include "base/system_calls.h"
#include "certs/bundle.h"
#include "init/protocol.h"
#include "netpolicy/limits/limits.h"
#include "netpolicy/mounts/trees.h"
#include "netpolicy/network/network.h"
#include "netpolicy/network/nftables.h"
#include "netpolicy/rootfs/access.h"
#include "netpolicy/rootfs/root.h"
#include "netpolicy/runtimes/gvisor.h"
#include "netpolicy/sandbox/environment.h"
#include "netpolicy/sandbox/init_file.h"
#include "netpolicy/sandbox/on_image.h"
#include "netpolicy/sandbox/terminal.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#define LAUNCHER "the launcher"

static bool build_network(const struct plan *plan, int launcher, struct error *error) {
    AUTO_CLOSE int nftables = nftables_open(error);
    struct listeners listeners;
    if (nftables < 0 || !(plan_uses_gvisor(plan) ? gvisor_build_network(nftables, &listeners, error)
                                                 : network_configure(nftables, &plan->host_ports, error) &&
                                                       network_open_listeners(&listeners, error)))
        return false;
    struct control_message sockets = {
        .type = CONTROL_DONE, .descriptors = {listeners.tcp, listeners.udp, nftables}, .descriptor_count = 3};
    bool is_sent = control_tell(launcher, LAUNCHER, &sockets, error);
    listeners_close(&listeners);
    return is_sent;
}

/* The kernel mounts a FUSE device only in the user namespace in which it was opened. */
static bool open_gate_devices(struct plan *plan, struct error *error) {
    vector_each (mount, &plan->mounts.user)
        if (mount->gate && (mount->gate_device = open(FUSE_DEVICE, O_RDWR | O_CLOEXEC)) < 0)
            return fail(error, "cannot open " FUSE_DEVICE ": %m");
    return true;
}

/* A process can have only one seccomp listener. If it has inherited one, as under WSL, the watcher gets none,
 * and the sandbox can neither remove covered files nor ask for a setuid bit. */
static int hold_calls(const struct plan *plan) {
    if (plan_drops_setuid_bits(plan))
        return system_calls_listen(plan->has_removable_covers ? FILTER_MODES_AND_REMOVALS : FILTER_MODES);
    return plan->has_removable_covers ? system_calls_listen(FILTER_REMOVALS) : -1;
}

static bool meet_watcher(const struct plan *plan, int workshop, struct error *error) {
    AUTO_CLOSE int mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int listener = hold_calls(plan);
    if (listener < 0 && plan_drops_setuid_bits(plan) && !system_calls_restrict(FILTER_NO_SETUID_FILES, error))
        return false;
    if (workshop < 0) /* nothing is covered, so the watcher makes no stand-ins */
        workshop = mounts;
    return control_tell(
        plan->watcher, "the watcher",
        &(struct control_message){
            .type = CONTROL_DONE,
            .fields = {slice_of(plan->root.image && plan_uses_gvisor(plan) ? IMAGE_ROOT : "/")},
            .descriptors = {mounts, workshop, listener},
            .descriptor_count = listener < 0 ? 2 : 3},
        error);
}

/* Leaves the file of init open in `program`. */
static bool build_files(struct plan *plan, int launcher, int *program, struct error *error) {
    AUTO_BUFFER struct buffer bundle = {0};
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message trust;
    AUTO_CLOSE int workshop = -1;
    *program = init_file_open_cached(plan->cached_init);
    plan->root.shared_bundle = shared_file_open(plan->shared_bundle);
    plan->root.shared_java_store = shared_file_open(plan->shared_java_store);
    if (!bundle_begin(&bundle, error) || !open_gate_devices(plan, error) ||
        !(plan->is_started_by_root ? privilege_become(plan_inside_id(plan), error)
                                   : trees_open(&plan->mounts, false, error)) ||
        !root_build(&plan->root, error) || (*program < 0 && (*program = init_file_make_copy(error)) < 0) ||
        !control_hear(launcher, LAUNCHER, &storage, &trust, error))
        return false;
    if (!root_finish(&plan->root, &bundle, &trust, &workshop, error))
        return false;
    struct control_message layer = {
        .type = CONTROL_DONE, .descriptors = {plan->root.writable_layer}, .descriptor_count = 1};
    if (plan->root.image && !control_tell(launcher, LAUNCHER, &layer, error))
        return false;
    environment_finish(plan);
    return !plan->watcher || meet_watcher(plan, workshop, error);
}

static bool confine(const struct plan *plan, struct error *error) {
    if (sethostname("sandbox", strlen("sandbox")) < 0 || unshare(CLONE_NEWCGROUP) < 0)
        return fail(error, "cannot set the host name and the cgroup namespace: %m");
    if (plan->root.image ? !on_image_drop_privilege(plan, error)
                         : plan->is_started_by_root && mounts_have_writable(&plan->mounts) &&
                               !system_calls_restrict(FILTER_NO_SETUID_FILES, error))
        return false;
    if (plan_uses_gvisor(plan)) /* runsc confines itself, and needs the capabilities and the calls to do so */
        return true;
    if ((!plan->root.image && !privilege_drop(0, error)) || !system_calls_restrict(FILTER_SANDBOX, error) ||
        !system_calls_restrict(FILTER_SANDBOX_ARGUMENTS, error) ||
        (plan->settings.lists[SETTING_COMMANDS].count &&
         !system_calls_restrict(FILTER_NO_MEMORY_FILES, error)))
        return false;
    return chdir(plan->working_directory) == 0 || fail(error, "cannot enter %s: %m", plan->working_directory);
}

/* A limit that no cgroup enforces becomes an rlimit. */
static struct job_orders orders_for_command(const struct plan *plan) {
    const struct sandbox_settings *settings = &plan->settings;
    const struct group *groups = plan->cgroup.groups;
    uint64_t pids = limits_get(settings, AMOUNT_PIDS);
    return (struct job_orders){
        .has_terminal = plan->streams.has_terminal,
        .umask = plan->umask,
        .core_limit = process_original_core_limit(),
        .most_processes = pids && (!groups[CONTROLLER_PIDS].path || plan_uses_gvisor(plan)) ? pids + 1 : 0,
        .most_data = groups[CONTROLLER_MEMORY].path ? 0 : limits_get(settings, AMOUNT_MEMORY),
        .most_files = limits_get(settings, AMOUNT_OPEN_FILES),
    };
}

/* Under gVisor the command's orders go to the guest's init, and this init only runs runsc and keeps the time.
 */
static bool write_orders(const struct plan *plan, bool has_access_rules, struct buffer *text,
                         struct error *error) {
    struct orders orders = {
        .role = INIT_NATIVE, .has_access_rules = has_access_rules, .job = orders_for_command(plan)};
    const char *const *command = (const char *const *)plan->command;
    if (plan_uses_gvisor(plan)) {
        struct guest guest = plan_guest(plan);
        if (!gvisor_prepare(&guest, orders.job, error))
            return false;
        orders.role = INIT_AROUND_GVISOR;
        orders.job = (struct job_orders){
            .has_terminal = plan->streams.has_terminal, .umask = 022, .core_limit = orders.job.core_limit};
        command = gvisor_command;
    }
    orders.job.timeout_ms = limits_get(&plan->settings, AMOUNT_TIMEOUT);
    orders_pack(orders, command, plan_uses_gvisor(plan) ? &(string_vector){0} : &plan->environment, text);
    return true;
}

/* Renumbers the descriptors from CONTROL_INHERITED_DESCRIPTOR on, in order, skipping any that is -1, and
 * closes all others but the standard streams. The array gets the new numbers. */
static bool keep_only(int *descriptors, int count) {
    for (int i = 0; i < count; i++)
        if (descriptors[i] >= 0 &&
            (descriptors[i] = fcntl(descriptors[i], F_DUPFD, CONTROL_INHERITED_DESCRIPTOR + count)) < 0)
            return false;
    int next = CONTROL_INHERITED_DESCRIPTOR;
    for (int i = 0; i < count; i++)
        if (descriptors[i] >= 0 && (descriptors[i] = dup2(descriptors[i], next++)) < 0)
            return false;
    return close_range((unsigned)next, ~0U, 0) == 0;
}

/* A session of its own keeps the sandbox from reaching the caller's processes by kill(0) or by the caller's
 * terminal. */
static bool start_session(const struct plan *plan, int launcher, struct error *error) {
    if (setsid() < 0)
        return fail(error, "cannot prepare the sandbox's init: %m");
    if (!plan->streams.has_terminal)
        return true;
    AUTO_CLOSE int slave = -1;
    struct pty_settings settings;
    if (!pty_read_settings(STDIN_FILENO, &settings))
        return fail(error, "cannot read the terminal's settings: %m");
    AUTO_CLOSE int master = pty_open(&settings, &slave, error);
    return master >= 0 && (terminal_adopt(slave) || fail(error, "cannot prepare the sandbox's init: %m")) &&
           control_tell(launcher, LAUNCHER,
                        &(struct control_message){
                            .type = CONTROL_DONE, .descriptors = {master}, .descriptor_count = 1},
                        error);
}

/* This process is a copy of the launcher, whose environment may hold secrets. Only an exec clears that. */
static bool become_init(const struct plan *plan, int program, int *launcher, struct error *error) {
    AUTO_BUFFER struct buffer text = {0};
    int rules = -1;
    if ((!plan_uses_gvisor(plan) && !access_rules_make(&plan->root, &rules, error)) ||
        !write_orders(plan, rules >= 0, &text, error))
        return false;
    int kept[] = {*launcher, descriptor_holding(buffer_slice(&text)), rules, program};
    if (kept[1] < 0 || !keep_only(kept, COUNT_OF(kept)))
        return fail(error, "cannot close inherited descriptors: %m");
    *launcher = INIT_LAUNCHER;
    program = kept[COUNT_OF(kept) - 1];
    if (!confine(plan, error) || !start_session(plan, *launcher, error))
        return false;
    if (fcntl(program, F_SETFD, FD_CLOEXEC) == 0)
        fexecve(program, (char *[]){"netpolicy", "init", NULL}, (char *[]){NULL});
    return fail(error, "cannot start the sandbox's init: %m");
}

static bool await_maps(int launcher, struct error *error) {
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message mapped;
    return control_hear(launcher, LAUNCHER, &storage, &mapped, error) &&
           (prctl(PR_SET_DUMPABLE, 0) == 0 || fail(error, "cannot forbid tracing: %m"));
}

void inside_build(struct plan *plan, int launcher) {
    struct error error;
    int program = -1;
    plan->umask = umask(022);
    if (cgroup_join(&plan->cgroup, &error) && await_maps(launcher, &error) &&
        streams_adopt(&plan->streams, &error) &&
        (!plan->has_own_network || build_network(plan, launcher, &error)) &&
        build_files(plan, launcher, &program, &error))
        become_init(plan, program, &launcher, &error);
    control_send(launcher, &(struct control_message){CONTROL_FAILED, {slice_of(error.text)}});
    _exit(EXIT_SETUP_FAILED);
}
