#include "base/file.h"
#include "init/protocol.h"
#include "netpolicy/client/foreground.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/commands/request.h"

static int run(struct invocation *invocation) {
    struct execution_request request = {0};
    const char *timeout = NULL;
    bool is_json = false;
    bool fails_on_deny = false;
    struct error error;
    const struct flag flags[] = {
        {"timeout", .value = &timeout},        {"cwd", .value = &request.working_directory},
        {"env", .values = &request.variables}, {"json", &is_json},
        {"fail-on-deny", &fails_on_deny},      {0}};
    invocation_parse(invocation, flags);
    const char *sandbox = invocation->arguments[0];
    invocation_parse(invocation, flags); /* flags may also follow the name */
    if (timeout && !amount_parse(AMOUNT_TIMEOUT, timeout, &request.timeout_ms, &error))
        invocation_reject(invocation, "--timeout: %s", error.text);
    request.timeout_ms = request.timeout_ms == UNLIMITED ? 0 : request.timeout_ms;
    request.command = (const char *const *)invocation->arguments;

    struct execution execution;
    bool has_run =
        execution_open(&execution, sandbox, &error) && foreground_run(&execution, &request, is_json, &error);
    int status = request_conclude(&execution.result, has_run ? NULL : &error, is_json, fails_on_deny,
                                  execution.has_private_proxy);
    execution_close(&execution);
    return status;
}

const struct command exec_command = {
    .name = "exec",
    .usage = "[FLAGS] NAME-OR-ID -- COMMAND [ARGUMENT...]",
    .summary = "Run one more command in a running sandbox",
    .details = "      --cwd PATH       run it in this folder\n"
               "      --env NAME[=VALUE]   set a variable, or pass the caller's on\n"
               "      --timeout 30s    then end the command and all that it started, but not the "
               "sandbox\n" REQUEST_RESULT_HELP "\n"
               "Exits as the command did; 124 on time-out, 125 if the sandbox could not be entered, 126 or "
               "127 if the "
               "command could not run.\n",
    .examples = {{"Write a file in the sandbox that was started with --name job",
                  "netpolicy exec job -- sh -c 'echo hello > note.txt'"},
                 {"Get the result as JSON, and give up after a minute",
                  "netpolicy exec --json --timeout 1m job -- ls -l"}},
    .run = run,
    .usage_status = EXIT_SETUP_FAILED,
    .fewest_operands = 1,
    .most_operands = OPERANDS_ARE_A_COMMAND,
};
