#include "init/protocol.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/commands/request.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static int report_failure(const struct error *error, bool is_json) {
    struct result result = {0};
    int status = request_conclude(&result, error, is_json, false, false);
    result_free(&result);
    return status;
}

static int run(struct invocation *invocation) {
    struct request request;
    struct staying staying;
    struct error error;
    request_parse_staying(invocation, &request, NULL);
    log_show_left(NULL);
    if (!request_begin(&request, false, &staying, &error) || !staying_await(&staying, &error))
        return report_failure(&error, request.launch.captures_output);
    signal(SIGPIPE, SIG_IGN);
    if (puts(request.launch.captures_output ? staying.description : staying.id) >= 0 && fflush(stdout) == 0)
        return EXIT_SUCCESS;
    int cause = errno; /* for the caller's report */
    AUTO_BUFFER struct buffer unheeded = {0};
    staying_end(&staying, &unheeded); /* nobody would know of it */
    errno = cause;
    return EXIT_SETUP_FAILED;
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
