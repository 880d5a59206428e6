#include "proxy/commands/commands.h"
#include "proxy/worker/io/library_memory.h"

#include <openssl/crypto.h>

int main(int argc, char **argv) {
    static const struct command *const commands[] = {
        &first_policy_command, &check_command,         &explain_command,
        &serve_command,        &proxy_status_command,  &log_command,
        &usage_command,        &prices_command,        &reload_command,
        &allow_command,        &pending_command,       &approve_command,
        &deny_command,         &token_command,         &ca_command,
        &schema_command,       &private_command,       &worker_command,
        &filter_ssh_command,   &serve_node_command,    &label_node_command,
        &idle_command,         &leave_cluster_command, NULL,
    };
    static const struct program program = {
        .summary =
            "Checks each request against a policy, and adds the credential that the client never sees.",
        .commands = commands,
        .examples = {{"Write a first policy", "credproxy init openai pypi"},
                     {"Ask what the policy would do with a request",
                      "credproxy explain GET https://pypi.org/simple/"},
                     {"See what your sandboxes were refused", "credproxy log --denied"}},
    };
    library_memory_serve_openssl();
    /* OpenSSL's clean-up at exit takes time, and would race a fetch that is still running. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    return command_dispatch(&program, argc, argv);
}
