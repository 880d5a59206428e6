/* `run`, and the hidden command by which it starts the publisher of ports. */
#include "init/protocol.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/commands/request.h"
#include "netpolicy/network/publisher.h"

static int run(struct invocation *invocation) {
    struct request request;
    struct result result = {0};
    struct error error;
    request_parse(invocation, &request, NULL);
    bool has_run = request_run(&request, &result, &error);
    int status = request_conclude(&result, has_run ? NULL : &error, request.launch.captures_output,
                                  request.fails_on_deny, !request.launch.control);
    result_free(&result);
    return status;
}

static int run_publish(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    publisher_run(invocation->arguments, (size_t)invocation->argument_count);
}

const struct command run_command = {
    .name = "run",
    .usage = "[FLAGS] -- COMMAND [ARGUMENT...]",
    .summary = "Run a command in a new sandbox, with a private proxy or on a shared one",
    .details = REQUEST_FLAGS_HELP REQUEST_RESULT_HELP
    "\nExits as the command did; 124 on time-out, 125 if set-up failed, 126 or "
    "127 if the command could not run.\n",
    .examples = {{"Let a script in this folder call OpenAI, without seeing $OPENAI_API_KEY",
                  "netpolicy run --preset openai --ro . -- python3 agent.py"},
                 {"Allow one site, with no credential",
                  "netpolicy run --allow https://example.com -- curl https://example.com"},
                 {"Work on a copy of this folder, to review with `netpolicy diff job`",
                  "netpolicy run --name job --copy . --timeout 10m -- sh -c 'echo done > notes.txt'"}},
    .run = run,
    .usage_status = EXIT_SETUP_FAILED,
    .fewest_operands = 1,
    .most_operands = OPERANDS_ARE_A_COMMAND,
};
const struct command publish_command = {
    .name = "publish",
    .usage = "ADDRESS...",
    .run = run_publish,
    .usage_status = EXIT_SETUP_FAILED,
    .fewest_operands = 1,
    .most_operands = OPERANDS_ARE_A_COMMAND,
};
