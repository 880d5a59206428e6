/* `apply`, `status` and `remove`, and the command by which `apply` starts a holder. */
#include "base/control.h"
#include "base/process.h"
#include "conf/load.h"
#include "conf/model/policy.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/network/applied.h"
#include "netpolicy/network/guest_guard.h"
#include "netpolicy/network/holder.h"
#include "netpolicy/network/ruleset.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool contains(const network_vector *networks, const struct network *network) {
    return network_find(networks, slice_of(network->name)) != NULL;
}

static bool require_root(const struct invocation *invocation, struct error *error) {
    return privilege_is_root() ||
           fail(error, "`netpolicy %s` needs root; `netpolicy run` does not", invocation->command->name);
}

static bool remove_all_but(struct arena *arena, const network_vector *kept, struct error *error) {
    network_vector applied = applied_list(arena);
    vector_each (network, &applied) {
        if (contains(kept, network))
            continue;
        if (!applied_remove(network, error))
            return fail_within(error, "cannot remove the network '%s'", network->name);
        printf("%s: removed%s\n", network->name,
               network->is_interface ? "; guests on it are no longer guarded" : "");
    }
    return true;
}

static void print_rules(struct ruleset set) {
    AUTO_BUFFER struct buffer text = {0};
    ruleset_format(&set, &text);
    fputs(buffer_string(&text), stdout);
}

static void describe_changes(struct arena *arena, const struct policy *policy) {
    network_vector applied = applied_list(arena);
    vector_each (network, &applied)
        if (!contains(&policy->networks, network))
            printf("# would remove the network %s\n", network->name);
    vector_each (network, &policy->networks) {
        if (!network->is_interface) {
            printf("# would %s the network %s at %s/%s, for the proxy at %s\n",
                   contains(&applied, network) ? "refresh" : "make", network->name, NAMESPACE_FOLDER,
                   network->name, policy->control);
            printf("# with these rules inside it, which do not touch the host's own firewall\n");
            print_rules(ruleset_for_namespace(arena, applied_host_ports(network, policy)));
            continue;
        }
        printf("# would guard the interface %s, for the proxy at %s, with routing rules for what arrives by "
               "it, and these\n",
               network->name, policy->control);
        print_rules(applied_ruleset(arena, network, NULL));
        printf("# and, if the kernel has nft_meta_bridge, these\n");
        print_rules(ruleset_for_bridge(arena, network->name));
        printf("# and a copy of each, named %s, which the holder owns so that no flush removes it\n",
               ruleset_held(arena, ruleset_for_bridge(arena, network->name)).table);
    }
}

static bool apply(struct arena *arena, const struct policy *policy, struct error *error) {
    umask(022);
    AUTO_CLOSE int lock = applied_lock(error);
    if (lock < 0)
        return false;
    network_vector before = applied_list(arena);
    vector_each (network, &policy->networks) {
        if (applied_ensure(network, policy, error))
            continue;
        struct error ignored; /* the first cause is the one to report */
        remove_all_but(arena, &before, &ignored);
        return fail_within(error, "cannot apply the network '%s'", network->name);
    }
    vector_each (network, &policy->networks) {
        if (network->is_interface)
            printf("%s: guarded; its guests reach only the proxy\n", network->name);
        else
            printf("%s: applied; use it with `netpolicy run --netns %s -- COMMAND`\n", network->name,
                   network->name);
    }
    return remove_all_but(arena, &policy->networks, error);
}

static int run_apply(struct invocation *invocation) {
    bool is_dry_run = false;
    invocation_parse(invocation, (const struct flag[]){{"dry-run", &is_dry_run}, {0}});
    struct error error;
    AUTO_POLICY struct policy *policy = policy_open(invocation->policy_path, false, &error);
    bool is_done = policy && policy_require_path(policy->control, "control", &error);
    if (is_done && is_dry_run)
        describe_changes(&invocation->arena, policy);
    else if (is_done)
        is_done = require_root(invocation, &error) && apply(&invocation->arena, policy, &error);
    return error_report(is_done, &error, EXIT_FAILURE);
}

static void show_proxy(const char *name, const char *control) {
    struct error error;
    AUTO_CLOSE int proxy = control_connect(control, &error);
    if (proxy >= 0 &&
        control_ask(proxy, "the proxy", &(struct control_message){CONTROL_WATCH, {slice_of(name)}}, &error))
        printf("  proxy:    attached at %s\n", control);
    else
        printf("  proxy:    down, so nothing gets out: %s\n", error.text);
}

/* Returns false if `apply` has something to repair. */
static bool show_network(struct arena *arena, const struct network *network, const struct policy *policy) {
    const char *name = network->name;
    const struct network *wanted = network_find(&policy->networks, slice_of(name));
    struct ruleset set =
        applied_ruleset(arena, network, applied_host_ports(wanted ? wanted : network, policy));
    const char *control = applied_control(arena, name);
    struct ruleset held_set = network->is_interface ? ruleset_held(arena, set) : set;
    struct nftables_state state;
    struct nftables_state held = {0};
    struct error error;
    if (!control || !applied_read_rules(network, &set, &state, &error) ||
        (held_set.is_held && !applied_read_rules(network, &held_set, &held, &error))) {
        printf("%s: %s\n", name, control ? error.text : "not applied");
        return false;
    }
    bool is_wanted = wanted != NULL;
    size_t expected = set.rules.count;
    pid_t holder = applied_holder(name);
    printf("%s: applied %s%s%s\n", name,
           network->is_interface ? "on the interface " : "at " NAMESPACE_FOLDER "/", name,
           is_wanted ? "" : ", but not in this policy");
    if (state.rule_count == expected)
        printf("  rules:    %zu, default deny\n", expected);
    else if (held.rule_count == expected)
        printf("  rules:    %zu, default deny, but in the held table alone; run `netpolicy apply`\n",
               expected);
    else
        printf("  rules:    %zu in place of %zu; run `netpolicy apply`\n", state.rule_count, expected);
    bool is_whole = !network->is_interface || guest_guard_check(name, &error);
    if (!is_whole)
        printf("  fault:    %s\n", error.text);
    printf("  refused:  %" PRIu64 " packets to metadata addresses, %" PRIu64 " others\n",
           state.metadata_packets + held.metadata_packets, state.other_packets + held.other_packets);
    if (holder)
        printf("  holder:   process %d\n", holder);
    else
        printf("  holder:   not running; run `netpolicy apply`\n");
    show_proxy(name, control);
    return is_wanted && is_whole && holder && state.rule_count == expected;
}

static int run_status(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    struct error error;
    AUTO_POLICY struct policy *policy = policy_open(invocation->policy_path, false, &error);
    if (!policy || !require_root(invocation, &error))
        return error_report(false, &error, EXIT_FAILURE);
    network_vector networks = applied_list(&invocation->arena);
    vector_each (network, &policy->networks)
        if (!contains(&networks, network))
            vector_push(&invocation->arena, &networks, *network);
    bool matches = true;
    vector_each (network, &networks)
        matches &= show_network(&invocation->arena, network, policy);
    if (!networks.count)
        printf("no networks\n");
    return matches ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_remove(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    struct error error;
    AUTO_CLOSE int lock = require_root(invocation, &error) ? applied_lock(&error) : -1;
    return error_report(lock >= 0 && remove_all_but(&invocation->arena, &(network_vector){0}, &error), &error,
                        EXIT_FAILURE);
}

static int run_hold(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    holder_run(invocation->arguments[0], invocation->arguments[1]);
    return EXIT_FAILURE;
}

const struct command apply_command = {
    .name = "apply",
    .usage = "[-c FILE] [--dry-run]",
    .summary = "Make the host's sandbox networks match the policy's `networks` (root)",
    .details = "      --dry-run        show what would change and the rules, and change nothing\n",
    .examples = {{"See the rules that it would make", "netpolicy apply --dry-run"},
                 {"Make the networks of the default policy", "sudo netpolicy apply"}},
    .run = run_apply,
    .usage_status = EXIT_USAGE,
};
const struct command status_command = {
    .name = "status",
    .usage = "[-c FILE]",
    .summary = "Show the applied networks (root)",
    .details = "\nExits 0 if they match the policy, and 1 if `apply` has something to do.\n",
    .examples = {{"Check that the networks still match the policy", "sudo netpolicy status"}},
    .run = run_status,
    .usage_status = EXIT_USAGE,
};
const struct command remove_command = {
    .name = "remove",
    .usage = "",
    .summary = "Undo `apply` for every network (root)",
    .examples = {{"Remove every network and its rules", "sudo netpolicy remove"}},
    .run = run_remove,
    .usage_status = EXIT_USAGE,
};
const struct command hold_command = {
    .name = "hold",
    .usage = "NAME SOCKET",
    .run = run_hold,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 2,
    .most_operands = 2,
};
