/* The commands that stay running in the chart's pods. */
#include "conf/model/locations.h"
#include "proxy/commands/commands.h"
#include "proxy/keeper/keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    AUDIT_PIPE_SIZE = 1024 * 1024 /* the most that Linux allows without privilege */
};

static void announce(const struct keeper *keeper) {
    log_line("ready for this node's pods");
}

/* It listens on every address of the pod's family, so that `kubectl port-forward` works too. */
static bool choose_metrics(const char *pod_address, const char *port, struct endpoint *metrics) {
    struct address address;
    if (!address_parse(slice_of(pod_address), &address))
        return false;
    metrics->address = address_is_v4(&address) ? (struct address)ADDRESS_V4(0, 0, 0, 0) : (struct address){0};
    return port_parse(slice_of(port), &metrics->port);
}

static int run_serve_node(struct invocation *invocation) {
    const char *address = NULL;
    const char *port = NULL;
    const char *generation = NULL;
    invocation_parse(invocation, (const struct flag[]){{"address", .value = &address},
                                                       {"metrics-port", .value = &port},
                                                       {"generation", .value = &generation},
                                                       {0}});
    /* With the default paths, `credproxy status` and the like work in the pod with no flag. */
    struct cluster_node node = {.offered = invocation->policy_path,
                                .kept = location_policies(&invocation->arena).items[0]};
    if (!node.offered || !choose_metrics(address, port, &node.metrics) ||
        !slice_to_number(slice_of(generation), INT32_MAX, &node.generation))
        invocation_reject(invocation, "only the Helm chart starts this");
    /* Nothing reads the audit log while containerd is down. If this fails, the pipe only fills sooner. */
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, AUDIT_PIPE_SIZE);
    struct error error;
    bool is_served = cluster_node_open(&node, &error);
    /* A proxy that was replaced stands by, since its pod stays if the upgrade is rolled back. */
    while (is_served && cluster_node_await_turn(&node))
        is_served = keeper_serve_node(&node, announce, &error);
    cluster_node_close(&node);
    return error_report(is_served, &error, EXIT_FAILURE);
}

const struct command serve_node_command = {
    .name = "serve-node",
    .usage = "-c FILE --address ADDRESS --metrics-port PORT --generation NUMBER",
    .run = run_serve_node,
    .usage_status = EXIT_USAGE,
};

static void exit_at_once(int signal_number) {
    _exit(EXIT_SUCCESS);
}

/* A DaemonSet's pod must keep running after its init containers have done the work. */
static int run_idle(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    signal(SIGTERM, exit_at_once); /* a container's first process gets only the signals that it handles */
    pause();
    return EXIT_FAILURE;
}

const struct command idle_command = {
    .name = "idle", .usage = "", .run = run_idle, .usage_status = EXIT_USAGE};
