/* What the chart's pods tell the API server. */
#include "base/slice.h"
#include "base/system.h"
#include "proxy/commands/commands.h"
#include "proxy/commands/kubernetes_api.h"

#include <poll.h>
#include <stdlib.h>

enum {
    ROLLOUT_CHECK_MS = 1 * SECONDS,
    ROLLOUT_LIMIT_MS = 4 * MINUTES, /* less than Helm waits, so that the cause is told */
};

static bool tell(const char *method, const char *path, json_t *patch, struct error *error) {
    json_t *reply = kubernetes_call(method, path, patch, error);
    bool is_told = reply != NULL;
    json_decref(reply);
    return is_told;
}

/* The RuntimeClass selects nodes by this label. */
static int run_label_node(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    const char *value = strcmp(invocation->arguments[0], "install") == 0 ? "installed" : NULL;
    const char *node = arena_format(&invocation->arena, "/api/v1/nodes/%s", invocation->arguments[1]);
    json_t *patch = json_pack("{s:{s:{s:s?}}}", "metadata", "labels", "credproxy/handler", value);
    struct error error;
    return error_report(tell("PATCH", node, memory_require(patch), &error), &error, EXIT_FAILURE);
}

const struct command label_node_command = {
    .name = "label-node",
    .usage = "(install | uninstall) NODE",
    .run = run_label_node,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 2,
    .most_operands = 2,
};

static json_int_t number_at(const json_t *object, const char *part, const char *key) {
    return json_integer_value(json_object_get(json_object_get(object, part), key));
}

static bool check_rollout(const char *daemon_set, struct error *error) {
    json_t *set = kubernetes_call("GET", daemon_set, NULL, error);
    if (!set)
        return false;
    json_int_t nodes = number_at(set, "status", "desiredNumberScheduled");
    bool is_done =
        number_at(set, "status", "observedGeneration") >= number_at(set, "metadata", "generation") &&
        number_at(set, "status", "updatedNumberScheduled") == nodes &&
        number_at(set, "status", "numberReady") == nodes;
    json_decref(set);
    return is_done ||
           fail(error, "some nodes have not been restored; they are those whose installer pod is not ready");
}

static bool await_rollout(const char *daemon_set, struct error *error) {
    for (uint64_t deadline = clock_now() + ROLLOUT_LIMIT_MS; !check_rollout(daemon_set, error);) {
        if (clock_now() > deadline)
            return false;
        poll(NULL, 0, ROLLOUT_CHECK_MS);
    }
    return true;
}

/* Helm runs this before it deletes anything. Only here do the installers learn that they are to uninstall, so
 * no upgrade or eviction can be taken for that. */
static int run_leave_cluster(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    struct arena *arena = &invocation->arena;
    const char *sets =
        arena_format(arena, "/apis/apps/v1/namespaces/%s/daemonsets", invocation->arguments[0]);
    const char *proxies = arena_format(arena, "%s/credproxy", sets);
    const char *installers = arena_format(arena, "%s/credproxy-installer", sets);
    json_t *patch = json_loads(invocation->arguments[1], 0, NULL);
    if (!patch)
        invocation_reject(invocation, "only the Helm chart starts this");
    struct error error;
    return error_report(tell("DELETE", proxies, NULL, &error) && tell("PATCH", installers, patch, &error) &&
                            await_rollout(installers, &error),
                        &error, EXIT_FAILURE);
}

const struct command leave_cluster_command = {
    .name = "leave-cluster",
    .usage = "NAMESPACE PATCH",
    .run = run_leave_cluster,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 2,
    .most_operands = 2,
};
