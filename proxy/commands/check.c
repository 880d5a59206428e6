#include "proxy/commands/commands.h"
#include "proxy/keeper/keeper.h"

#include <stdio.h>
#include <stdlib.h>

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

static int run(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    struct error error;
    AUTO_POLICY struct policy *policy = policy_open(invocation->policy_path, true, &error);
    AUTO_BUFFER struct buffer roots = {0};
    if (!policy || !keeper_read_extra_roots(policy, &roots, &error))
        return error_report(false, &error, EXIT_FAILURE);
    printf("ok: %zu allow rule%s, %zu deny rule%s, %zu secret%s%s\n", policy->allow.count,
           plural(policy->allow.count), policy->deny.count, plural(policy->deny.count), policy->secrets.count,
           plural(policy->secrets.count), policy->allow.count ? "" : "; nothing is allowed");
    return EXIT_SUCCESS;
}

const struct command check_command = {
    "check", "[-c FILE]", "Check the policy; exit 0 if it is usable, else 1", NULL, run, EXIT_FAILURE,
};
