#include "base/file.h"
#include "base/registry.h"
#include "netpolicy/client/staying.h"
#include "netpolicy/commands/commands.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int run_kill(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    registration_vector sandboxes = registry_list(&invocation->arena, invocation->arguments[0]);
    size_t count = 0;
    vector_each (sandbox, &sandboxes) {
        AUTO_BUFFER struct buffer lines = {0};
        if (staying_kill(sandbox, &lines)) {
            puts(sandbox->id);
            count++;
        }
        descriptor_write(STDERR_FILENO, buffer_slice(&lines)); /* it has no terminal of its own for them */
    }
    struct error error;
    return error_report(count || staying_explain_absence(invocation->arguments[0], &error), &error,
                        EXIT_FAILURE);
}

const struct command kill_command = {
    .name = "kill",
    .usage = "NAME-OR-ID",
    .summary = "End each sandbox with this name or id at once, and print its id",
    .examples = {{"End the sandbox that was started with --name job", "netpolicy kill job"}},
    .run = run_kill,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 1,
    .most_operands = 1,
};
