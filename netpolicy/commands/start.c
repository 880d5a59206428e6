#include "init/protocol.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/commands/request.h"

#include <stdio.h>
#include <stdlib.h>

static int run(struct invocation *invocation) {
    struct request request;
    struct staying staying;
    struct error error;
    request_parse_staying(invocation, &request, NULL);
    log_show_left(NULL);
    if (!request_begin(&request, false, &staying, &error) || !staying_await(&staying, &error))
        return error_report(false, &error, EXIT_SETUP_FAILED);
    puts(request.launch.captures_output ? staying.description : staying.id);
    return EXIT_SUCCESS;
}

const struct command start_command = {
    .name = "start",
    .usage = "[FLAGS]",
    .summary = "Start a sandbox that stays, for `netpolicy exec` and `cp`, and print its id",
    .details = REQUEST_FLAGS_HELP REQUEST_IDLE_HELP
    "      --json           print its id, working folder and published ports as one JSON object\n\n"
    "--timeout limits the sandbox's whole life. Exits with 125 if set-up failed.\n",
    .examples = {{"Start a sandbox that may install from PyPI, and ends after 5 idle minutes",
                  "netpolicy start --name box --preset pypi --idle 5m"}},
    .run = run,
    .usage_status = EXIT_SETUP_FAILED,
};
