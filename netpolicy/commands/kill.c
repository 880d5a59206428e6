#include "base/process.h"
#include "base/registry.h"
#include "base/system.h"
#include "netpolicy/client/staying.h"
#include "netpolicy/commands/commands.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    END_TIMEOUT_MS = 3 * SECONDS
};

/* Asks the launcher to end its sandbox. A launcher that does not respond is killed, and the sandbox dies with
 * it. */
static bool end_sandbox(const struct registration *sandbox) {
    pid_t pid = 0;
    AUTO_CLOSE int connection = registry_connect(sandbox, &pid);
    AUTO_CLOSE int launcher = connection >= 0 && pid > 0 ? process_open(pid) : -1;
    if (!process_signal(launcher, SIGNAL_TO_KILL))
        return false;
    process_signal(launcher, SIGCONT);
    return process_await_end(launcher, END_TIMEOUT_MS) ||
           (process_signal(launcher, SIGKILL) && process_await_end(launcher, END_TIMEOUT_MS));
}

/* A sandbox that stays has no terminal of its own, so its last words are shown here. */
static bool end_and_report(const struct registration *sandbox) {
    struct log log = {.file = -1};
    AUTO_CLOSE int door = door_knock(sandbox->id);
    log_take_over(door, &log);
    bool has_ended = end_sandbox(sandbox);
    log_show(&log);
    descriptor_close(&log.file);
    return has_ended;
}

static int run_kill(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    registration_vector sandboxes = registry_list(&invocation->arena, invocation->arguments[0]);
    size_t count = 0;
    vector_each (sandbox, &sandboxes)
        if (end_and_report(sandbox)) {
            puts(sandbox->id);
            count++;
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
