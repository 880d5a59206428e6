/* The two commands that serve a client on standard input and output. */
#include "init/protocol.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/commands/request.h"
#include "netpolicy/mcp/server.h"
#include "netpolicy/session/frames.h"

#include <unistd.h>

static void begin(struct session *session, struct request *request, struct staying *staying, bool is_tied) {
    struct error error;
    if (request_begin(request, is_tied, staying, &error))
        session_await(session, staying, is_tied);
    else
        session_fail(session, &error);
}

/* Flags would have no effect on a sandbox that is running, so they are refused. */
static void join(struct session *session, const struct invocation *invocation, int word_count) {
    if (word_count != 2)
        invocation_reject(invocation, "a running sandbox keeps its settings, so its name takes no flags");
    session_join(session, invocation->arguments[0]);
}

static void do_nothing(int number) {
    (void)number;
}

/* Ctrl-C reaches the client and us alike, and the client decides what it means. Commands would inherit
 * SIG_IGN, but not a handler. */
static void leave_interrupts_to_client(void) {
    if (!isatty(STDIN_FILENO))
        sigaction(SIGINT, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
}

static int run_session(struct invocation *invocation) {
    struct frames frames = {0};
    struct session session = {.dialect = &frames_dialect, .context = &frames};
    struct request request;
    struct staying staying;
    int word_count = invocation->argument_count;
    bool is_new = false;
    bool is_kept = false;
    request_parse_staying(invocation, &request, (struct flag[]){{"new", &is_new}, {"keep", &is_kept}, {0}});
    if (is_new == (invocation->argument_count > 0))
        invocation_reject(invocation, "give either a sandbox's name or --new");
    leave_interrupts_to_client();
    if (is_new)
        begin(&session, &request, &staying, !is_kept);
    else
        join(&session, invocation, word_count);
    return session_serve(&session);
}

const struct command session_command = {
    .name = "session",
    .usage = "NAME-OR-ID | --new [--keep] [FLAGS]",
    .summary = "Run commands in one sandbox for a client library, on standard input and output",
    .details = "      --new            start a sandbox that ends with the session; takes the flags of "
               "`netpolicy start`\n"
               "      --keep           let the new sandbox outlive the session\n\n"
               "Each frame is a line of JSON. The session ends when its input does.\n",
    .examples =
        {{"Run one command in a new sandbox, and show the frames that come back",
          "(echo '{\"type\":\"run\",\"id\":1,\"command\":[\"pwd\"]}'; sleep 1) | netpolicy session --new"}},
    .run = run_session,
    .usage_status = EXIT_SETUP_FAILED,
    .most_operands = 1,
};

static int run_mcp(struct invocation *invocation) {
    struct session session = {.dialect = &mcp_dialect};
    struct request request;
    struct staying staying;
    int word_count = invocation->argument_count;
    request_parse_staying(invocation, &request, NULL);
    if (invocation->argument_count)
        join(&session, invocation, word_count);
    else
        begin(&session, &request, &staying, true);
    return session_serve(&session);
}

const struct command mcp_command = {
    .name = "mcp",
    .usage = "[FLAGS] | NAME-OR-ID",
    .summary = "Give a model a sandbox, as an MCP server on standard input and output",
    .details = REQUEST_FLAGS_HELP
    "      --idle 30m       end it when no tool has run for this long; by default it has no such limit\n\n"
    "The sandbox ends with the server. With a name, it serves a running sandbox and leaves that running.\n"
    "Add it to a client with, for example: claude mcp add sandbox -- netpolicy mcp --preset pypi\n",
    .examples = {{"Show the tools that a model gets",
                  "echo '{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/list\"}' | netpolicy mcp"}},
    .run = run_mcp,
    .usage_status = EXIT_SETUP_FAILED,
    .most_operands = 1,
};
