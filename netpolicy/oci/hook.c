#include "netpolicy/oci/hook.h"

#include "base/file.h"
#include "base/process.h"
#include "base/system.h"
#include "netpolicy/network/nftables.h"
#include "netpolicy/network/ruleset.h"
#include "netpolicy/oci/container_holder.h"
#include "netpolicy/oci/document.h"
#include "netpolicy/oci/record.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define PROGRAM "netpolicy-oci"

enum {
    FLAG_COUNT = 16,
    NODE_ADDRESS_LIMIT = 64,
};

struct hook_flags {
    struct flag all[FLAG_COUNT + 1];
};

static struct hook_flags flags_of(struct hook_plan *plan) {
    return (struct hook_flags){{
        {"record", .value = &plan->record},
        {"joins", .value = &plan->joins},
        {"proxy", .value = &plan->proxy},
        {"profile", .value = &plan->profile},
        {"sandbox", .value = &plan->sandbox},
        {"name", .value = &plan->names.name},
        {"namespace", .value = &plan->names.namespace},
        {"command", .value = &plan->command},
        {"host-port", .values = &plan->host_ports},
        {"inbound", .value = &plan->inbound},
        {"forwarder", .value = &plan->forwarder},
        {"resolv-conf", .value = &plan->resolv_conf},
        {"rootfs", .value = &plan->links.root},
        {"home", .value = &plan->links.home},
        {"user", .value = &plan->links.user},
        {"link", .values = &plan->links.paths},
    }};
}

static string_vector format_arguments(struct arena *arena, struct hook_plan plan) {
    struct hook_flags flags = flags_of(&plan);
    string_vector arguments = {0};
    vector_push(arena, &arguments, PROGRAM);
    vector_push(arena, &arguments, guard_hook.name);
    for (const struct flag *flag = flags.all; flag->name; flag++) {
        string_vector values =
            flag->values ? *flag->values : (string_vector){flag->value, *flag->value != NULL};
        vector_each (value, &values)
            vector_push(arena, &arguments, arena_format(arena, "--%s=%s", flag->name, *value));
    }
    return arguments;
}

static void put_hook(struct arena *arena, struct value *config, const char *stage, const char *path,
                     const string_vector *arguments) {
    struct value *hooks =
        value_ensure(arena, value_ensure(arena, config, "hooks", VALUE_MAP), stage, VALUE_LIST);
    struct value *hook = NULL;
    vector_each (earlier, &hooks->items) {
        string_vector its_arguments = document_texts(arena, *earlier, "args");
        hook = its_arguments.count && strcmp(its_arguments.items[0], PROGRAM) == 0 ? *earlier : hook;
    }
    hook = hook ? hook : value_add(arena, hooks, NULL, value_new(arena, VALUE_MAP, NULL));
    value_put_text(arena, hook, "path", arena_format(arena, "%s", path));
    document_put_texts(arena, hook, "args", arguments);
    /* With no variable at all, the hook and its holder would get the engine's. */
    document_put_texts(arena, hook, "env", &(string_vector){(const char *[]){"LC_ALL=C"}, 1});
}

bool hooks_add(struct arena *arena, struct value *config, const struct hook_plan *plan, struct error *error) {
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return fail(error, "cannot find this program's own file: %m");
    string_vector guarding = format_arguments(arena, *plan);
    const char *forgetting[] = {PROGRAM, forget_hook.name, plan->record};
    put_hook(arena, config, "createRuntime", self, &guarding);
    put_hook(arena, config, "poststop", self, &(string_vector){forgetting, COUNT_OF(forgetting)});
    return true;
}

static bool read_container(struct arena *arena, pid_t *container, struct error *error) {
    AUTO_BUFFER struct buffer text = {0};
    uint64_t number = 0;
    const struct value *state = descriptor_read(STDIN_FILENO, DOCUMENT_SIZE_LIMIT, &text)
                                    ? value_read_json(arena, buffer_slice(&text), error)
                                    : NULL;
    const struct value *pid = value_get(state, "pid");
    if (!pid || !slice_to_number(slice_of(pid->text), INT_MAX, &number))
        return fail(error, "the runtime did not name the container's process");
    *container = (pid_t)number;
    return true;
}

/* A text such as net:[4026531840], or "". */
static const char *read_link(struct arena *arena, const char *path) {
    char text[64];
    ssize_t length = readlink(path, text, sizeof text);
    return arena_copy(arena, text, length < 0 ? 0 : (size_t)length);
}

static bool check_pod(struct arena *arena, const char *first, const char *network, struct error *error) {
    if (strcmp(network, read_link(arena, arena_format(arena, "%s" RECORD_NETWORK, first))) != 0)
        return fail(error, "the container is not in a network that was guarded for its pod");
    return container_record_has_holder(first) ||
           fail(error, "the pod has no network, since its netpolicy-hold process was ended; delete the pod");
}

/* The address of a Service may be on an interface too, as under IPVS, but that one is down. */
static bool list_node_addresses(struct arena *arena, struct container_openings *openings,
                                struct error *error) {
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) < 0)
        return fail(error, "cannot list the node's addresses: %m");
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        int family = each->ifa_addr && (each->ifa_flags & IFF_UP) ? each->ifa_addr->sa_family : AF_UNSPEC;
        if (family != AF_INET &&
            (family != AF_INET6 || ((const union socket_address *)(void *)each->ifa_addr)->v6.sin6_scope_id))
            continue;
        struct range range = {endpoint_from_socket(each->ifa_addr).address, 128};
        bool is_listed = address_is_loopback(&range.base);
        vector_each (listed, &openings->node_addresses)
            is_listed |= address_equals(&listed->base, &range.base);
        if (!is_listed)
            vector_push(arena, &openings->node_addresses, range);
    }
    freeifaddrs(all);
    return openings->node_addresses.count <= NODE_ADDRESS_LIMIT ||
           fail(error, "the node has more than %d addresses", NODE_ADDRESS_LIMIT);
}

static bool plan_openings(struct arena *arena, const struct hook_plan *plan,
                          struct container_openings *openings, struct error *error) {
    *openings = (struct container_openings){.inbound = inbound_parse(arena, slice_of(plan->inbound)),
                                            .has_forwarder_inside = plan->forwarder != NULL};
    uint16_t port = 0;
    vector_each (text, &plan->host_ports)
        if (port_parse(slice_of(*text), &port))
            vector_push(arena, &openings->host_ports, port);
    return !plan->names.namespace || list_node_addresses(arena, openings, error);
}

/* A runtime that an ordinary user runs has rights only in the container's user namespace. */
static bool enter_network(int process, struct error *error) {
    return setns(process, CLONE_NEWNET) == 0 ||
           (errno == EPERM && setns(process, CLONE_NEWUSER | CLONE_NEWNET) == 0) ||
           fail(error, "cannot enter the container's network: %m");
}

/* The listeners come first, so that a network which has its own already keeps its rules. */
static bool guard_network(struct arena *arena, const struct hook_plan *plan, int process, const char *network,
                          struct error *error) {
    struct container_holder holder = {.attachment = {.name = plan->sandbox,
                                                     .profile = plan->profile,
                                                     .container = plan->names,
                                                     .path = plan->proxy},
                                      .command = plan->command,
                                      .container = process,
                                      .keeps_user = engine_is_rootless()};
    if (!plan_openings(arena, plan, &holder.openings, error) ||
        !peer_channel_open(&holder.peers, plan->resolv_conf, error) || !enter_network(process, error))
        return false;
    holder.openings.has_peers = holder.peers.ours >= 0;
    for (uint64_t start = clock_now();
         !network_open_containers_listeners(&holder.attachment.listeners, error);)
        if (!listeners_await_release(start))
            return errno == EADDRINUSE &&
                   fail(error, "another sandbox or a name server has this network already");
    if ((holder.nftables = nftables_open(error)) < 0 ||
        !network_configure_container(holder.nftables, &holder.openings, error))
        return false;
    holder.lock =
        open(arena_format(arena, "%s" RECORD_LOCK, plan->record), O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (holder.lock < 0 || symlink(network, arena_format(arena, "%s" RECORD_NETWORK, plan->record)) < 0)
        return fail(error, "cannot write in %s: %m", plan->record);
    return container_holder_start(&holder, error);
}

static bool guard(struct arena *arena, const struct hook_plan *plan, struct error *error) {
    pid_t container = 0;
    if (!read_container(arena, &container, error))
        return false;
    AUTO_CLOSE int process = process_open(container);
    const char *network = read_link(arena, arena_format(arena, "/proc/%d/ns/net", container));
    if (process < 0 || !network[0])
        return fail(error, "cannot find the container's network: %m");
    if (strcmp(network, read_link(arena, "/proc/self/ns/net")) == 0)
        return fail(error, "the container is in the host's network");
    return (!plan->links.paths.count || links_inside_make(&plan->links, container, error)) &&
           (plan->joins ? check_pod(arena, plan->joins, network, error)
                        : guard_network(arena, plan, process, network, error));
}

static int run_guard(struct invocation *invocation) {
    struct hook_plan plan = {0};
    struct hook_flags flags = flags_of(&plan);
    invocation_parse(invocation, flags.all);
    if (!plan.record || !plan.proxy || !plan.sandbox || !plan.names.name || !plan.links.root)
        invocation_reject(invocation, "only a container's runtime starts this");
    struct error error;
    return error_report(guard(&invocation->arena, &plan, &error), &error, EXIT_FAILURE);
}

const struct command guard_hook = {
    .name = "guard-container", .usage = "", .run = run_guard, .usage_status = EXIT_USAGE};

static int run_forget(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    container_record_remove(invocation->arguments[0]);
    return EXIT_SUCCESS;
}

const struct command forget_hook = {.name = "forget-container",
                                    .usage = "RECORD",
                                    .run = run_forget,
                                    .usage_status = EXIT_USAGE,
                                    .fewest_operands = 1,
                                    .most_operands = 1};
