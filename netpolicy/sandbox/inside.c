#include "netpolicy/sandbox/inside.h"

#include "base/control.h"
#include "base/file.h"
#include "base/process.h"
#include "certs/bundle.h"
#include "netpolicy/network/network.h"
#include "netpolicy/network/nftables.h"
#include "netpolicy/sandbox/root.h"
#include "netpolicy/sandbox/system_calls.h"
#include "netpolicy/sandbox/trees.h"

#include <fcntl.h>
#include <unistd.h>

#define LAUNCHER "the launcher"

static bool build_network(const struct plan *plan, int launcher, struct error *error) {
    AUTO_CLOSE int nftables = nftables_open(error);
    struct listeners listeners;
    if (nftables < 0 || !network_configure(nftables, &plan->host_ports, error) ||
        !network_open_listeners(&listeners, error))
        return false;
    struct control_message sockets = {CONTROL_DONE, .descriptors = {listeners.tcp, listeners.udp, nftables},
                                      3};
    bool is_sent = control_tell(launcher, LAUNCHER, &sockets, error);
    listeners_close(&listeners);
    return is_sent;
}

static bool build_files(struct plan *plan, int launcher, struct error *error) {
    AUTO_BUFFER struct buffer bundle = {0};
    AUTO_BUFFER struct buffer storage = {0};
    struct control_message trust;
    mode_t callers_mask = umask(022);
    if (!bundle_begin(&bundle, error) ||
        !(plan->is_started_by_root ? privilege_become(INSIDE_ID, error) : trees_open(plan, error)) ||
        !root_build(plan, error) || !control_hear(launcher, LAUNCHER, &storage, &trust, error))
        return false;
    if (!root_finish(plan, &bundle, &trust, error))
        return false;
    umask(callers_mask);
    return true;
}

static bool confine(const struct plan *plan, struct error *error) {
    bool has_writable_mount = false;
    vector_each (mount, &plan->user_mounts)
        has_writable_mount |= mount->kind == MOUNT_WRITABLE;
    if (sethostname("sandbox", strlen("sandbox")) < 0)
        return fail(error, "cannot set the host name: %m");
    if (!privilege_drop(0, error) ||
        !system_calls_restrict(plan->is_started_by_root && has_writable_mount, error))
        return false;
    return chdir(plan->working_directory) == 0 || fail(error, "cannot enter %s: %m", plan->working_directory);
}

/* This process is a copy of the launcher, whose environment may hold secrets. Only an exec clears that. */
static bool become_init(const struct plan *plan, int *launcher, struct error *error) {
    AUTO_BUFFER struct buffer environment = {0};
    vector_each (assignment, &plan->environment)
        buffer_append(&environment, (struct slice){*assignment, strlen(*assignment) + 1});
    string_vector arguments = {0};
    vector_push(plan->arena, &arguments, "netpolicy");
    vector_push(plan->arena, &arguments, "init");
    vector_push(plan->arena, &arguments, "--");
    for (char **word = plan->command; *word; word++)
        vector_push(plan->arena, &arguments, *word);
    vector_push(plan->arena, &arguments, NULL);

    const int first = CONTROL_INHERITED_DESCRIPTOR;
    if (dup2(*launcher, first) < 0)
        return fail(error, "cannot keep the launcher's socket: %m");
    *launcher = first;
    int file = close_range(first + 1, ~0U, 0) < 0 ? -1 : descriptor_holding(buffer_slice(&environment));
    if (file != first + 1 || fcntl(first, F_SETFD, 0) < 0 || fcntl(file, F_SETFD, 0) < 0)
        return fail(error, "cannot close inherited descriptors: %m");
    execve(SANDBOX_INIT, (char **)arguments.items, (char *[]){NULL});
    return fail(error, "cannot start the sandbox's init: %m");
}

void inside_build(struct plan *plan, int launcher) {
    struct error error;
    struct buffer storage = {0};
    struct control_message mapped;
    if (control_hear(launcher, LAUNCHER, &storage, &mapped, &error) &&
        streams_adopt(&plan->streams, &error) &&
        (!plan->has_own_network || build_network(plan, launcher, &error)) &&
        build_files(plan, launcher, &error) && confine(plan, &error))
        become_init(plan, &launcher, &error);
    control_send(launcher, &(struct control_message){CONTROL_FAILED, {slice_of(error.text)}});
    _exit(EXIT_SETUP_FAILED);
}
