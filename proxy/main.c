#include "proxy/commands/commands.h"

#include <openssl/crypto.h>
#include <stdlib.h>

/* OpenSSL takes a failed allocation for an unreadable certificate or a missing algorithm, and may remember
 * that for good. So it gets our allocator, which aborts. */
static void *allocate(size_t size, const char *file, int line) {
    return memory_resize(NULL, size);
}

static void *resize(void *memory, size_t size, const char *file, int line) {
    if (size)
        return memory_resize(memory, size);
    free(memory);
    return NULL;
}

int main(int argc, char **argv) {
    static const struct command *const commands[] = {
        &first_policy_command, &check_command,   &explain_command, &serve_command, &proxy_status_command,
        &log_command,          &reload_command,  &allow_command,   &token_command, &ca_command,
        &schema_command,       &private_command, &worker_command,
    };
    CRYPTO_set_mem_functions(allocate, resize, NULL);
    /* OpenSSL's clean-up at exit takes time, and would race a fetch that is still running. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    return command_dispatch(
        "Checks each request against a policy, and adds the credential that the client never sees.", commands,
        COUNT_OF(commands), argc, argv);
}
