#include "conf/load.h"
#include "conf/model/policy.h"
#include "proxy/commands/commands.h"
#include "proxy/keeper/ca/authority.h"

#include <stdio.h>
#include <stdlib.h>

static int run(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    struct error error;
    AUTO_POLICY struct policy *policy = policy_open(invocation->policy_path, false, &error);
    struct authority *authority = policy && policy_require_path(policy->state, "state", &error)
                                      ? authority_open(policy->state, time(NULL), &error)
                                      : NULL;
    if (!authority)
        return error_report(false, &error, EXIT_FAILURE);
    AUTO_BUFFER struct buffer pem = {0};
    authority_append_certificate(authority, &pem);
    authority_free(authority);
    fputs(buffer_string(&pem), stdout);
    return EXIT_SUCCESS;
}

const struct command ca_command = {
    .name = "ca",
    .usage = "[-c FILE]",
    .summary = "Print the shared proxy's CA certificate, making the CA if there is none",
    .examples = {{"Save the certificate, for a client that must trust the proxy",
                  "credproxy ca > credproxy-ca.pem"}},
    .run = run,
    .usage_status = EXIT_USAGE,
};
