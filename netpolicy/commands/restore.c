/* `restore`, and the command by which a launcher starts the guards of its mounts. */
#include "netpolicy/commands/commands.h"
#include "netpolicy/gate/process.h"
#include "netpolicy/guards/aside.h"
#include "netpolicy/guards/guard_process.h"

#include <limits.h>
#include <stdlib.h>

static int run_restore(struct invocation *invocation) {
    struct error error;
    invocation_parse(invocation, NULL);
    for (char **path = invocation->arguments; *path; path++)
        if (!aside_restore(*path, &error))
            return error_report(false, &error, EXIT_FAILURE);
    return EXIT_SUCCESS;
}

static int run_guard(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    const char *role = invocation->arguments[0];
    uint64_t mount = 0;
    slice_to_number(slice_of(invocation->arguments[1]), UINT_MAX, &mount);
    if (strcmp(role, "watcher") == 0)
        watcher_run();
    if (strcmp(role, "gate") == 0)
        gate_run((unsigned)mount);
    sweeper_run((unsigned)mount, strcmp(role, "sweeper") != 0);
}

const struct command restore_command = {
    .name = "restore",
    .usage = "PATH...",
    .summary = "Put back a repository or settings that were set aside after a run with --rw",
    .details = "\nWhat was at PATH is in PATH.disabled, such as lib/.git.disabled for lib/.git. Read it "
               "first: it could run\n"
               "code as you. A file that it replaces is kept as NAME.replaced.\n",
    .examples = {{"Put back the repository that a sandbox made in lib", "netpolicy restore lib/.git"}},
    .run = run_restore,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 1,
    .most_operands = INT_MAX,
};
const struct command guard_command = {
    .name = "guard",
    .usage = "ROLE MOUNT",
    .run = run_guard,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 2,
    .most_operands = 2,
};
