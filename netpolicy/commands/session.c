#include "init/protocol.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/commands/request.h"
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
