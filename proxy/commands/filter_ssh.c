/* The hidden command by which a launcher starts the ssh-agent filter. It is in this program because it needs
 * libcrypto, which would slow every start of netpolicy. */
#include "proxy/commands/commands.h"
#include "ssh/filter.h"

static int run(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    ssh_filter_run();
}

const struct command filter_ssh_command = {
    .name = "filter-ssh",
    .usage = "",
    .run = run,
    .usage_status = EXIT_USAGE,
};
