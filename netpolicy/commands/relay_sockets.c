/* The hidden command by which a launcher starts the relay of --socket. */
#include "init/protocol.h"
#include "netpolicy/commands/commands.h"
#include "netpolicy/sockets/relay.h"

static int run_relay(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    socket_relay_run(invocation->arguments, (size_t)invocation->argument_count);
}

const struct command relay_sockets_command = {
    .name = "relay-sockets",
    .usage = "PATH...",
    .run = run_relay,
    .usage_status = EXIT_SETUP_FAILED,
    .fewest_operands = 1,
    .most_operands = OPERANDS_ARE_A_COMMAND,
};
