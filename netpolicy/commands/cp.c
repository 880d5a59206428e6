#include "base/file.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/transfer/copy_in.h"
#include "netpolicy/transfer/copy_out.h"
#include "netpolicy/transfer/receiver.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* As with scp, a slash before the first colon makes it a path on the host. */
static const char *find_separator(const char *operand) {
    const char *end = operand + strcspn(operand, ":/");
    return *end == ':' && end != operand ? end : NULL;
}

/* Whichever end was receiving sees its stream end, and removes its draft. */
static void end_by_signal(int number) {
    static const char message[] = "netpolicy: the copy was interrupted\n";
    if (write(STDERR_FILENO, message, sizeof message - 1) < 0)
        _exit(EXIT_FAILURE);
    signal(number, SIG_DFL);
    raise(number);
}

static void prepare_signals(void) {
    static const int ending_signals[] = {SIGHUP, SIGINT, SIGTERM};
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        if (signal(ending_signals[i], end_by_signal) == SIG_IGN) /* as under nohup */
            signal(ending_signals[i], SIG_IGN);
}

static uint64_t parse_size(const struct invocation *invocation, const char *text) {
    uint64_t size = UINT64_MAX;
    if (strcmp(text, "unlimited") != 0 && (!slice_to_bytes(slice_of(text), &size) || !size))
        invocation_reject(invocation, "--max-size must be a size such as 500M, or unlimited");
    return size;
}

static int run(struct invocation *invocation) {
    struct transfer transfer = {.arena = &invocation->arena};
    const char *size = NULL;
    invocation_parse(invocation,
                     (const struct flag[]){{"all", &transfer.takes_all}, {"max-size", .value = &size}, {0}});
    char **operands = invocation->arguments;
    bool is_out = find_separator(operands[0]) != NULL;
    const char *inside = operands[!is_out];
    const char *host = operands[is_out];
    const char *separator = find_separator(inside);
    if (!separator || find_separator(host))
        invocation_reject(invocation,
                          "exactly one side must be NAME:PATH; write ./ before a local name with a colon");
    if (!host[0])
        invocation_reject(invocation, "the local path is empty");
    if (size && !is_out)
        invocation_reject(invocation, "--max-size limits only what comes out of a sandbox");
    transfer.most_bytes = size ? parse_size(invocation, size) : 0;
    transfer.sandbox = arena_copy(transfer.arena, inside, (size_t)(separator - inside));
    transfer.inside_path = separator[1] ? separator + 1 : ".";
    transfer.host_path = strcmp(host, "-") == 0 ? NULL : host;

    struct error error;
    prepare_signals();
    bool is_copied = transfer_open(&transfer, &error) && (is_out ? copy_out : copy_in)(&transfer, &error);
    transfer_close(&transfer);
    return error_report(is_copied, &error, EXIT_FAILURE);
}

const struct command cp_command = {
    .name = "cp",
    .usage = "[FLAGS] SOURCE NAME:PATH | NAME:PATH DESTINATION",
    .summary = "Copy a file or a folder into or out of a running sandbox",
    .details = "      --all            also copy files like .env in, and .git and editors' settings out\n"
               "      --max-size 1G    the most that may come out; by default, what the disk can spare\n"
               "\n"
               "The rules are those of cp -r. A relative PATH starts at the sandbox's working folder.\n"
               "A local path of - is one file's bytes on standard input or output.\n",
    .examples = {{"Copy what is in this folder to the sandbox that was started with --name job",
                  "netpolicy cp . job:"},
                 {"Copy a file out", "netpolicy cp job:/etc/passwd users.txt"}},
    .run = run,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 2,
    .most_operands = 2,
};

static int run_receiver(struct invocation *invocation) {
    receiver_run();
}

const struct command receive_command = {.name = RECEIVE_COMMAND, .run = run_receiver};
