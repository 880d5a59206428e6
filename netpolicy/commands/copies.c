/* `diff`, `accept` and `discard`. */
#include "netpolicy/commands/commands.h"

static int refuse(struct invocation *invocation) {
    invocation_reject(invocation, "this build makes no copies");
}

const struct command diff_command = {"diff", "NAME", .run = refuse, 2};
const struct command accept_command = {"accept", "NAME", .run = refuse, 2};
const struct command discard_command = {"discard", "NAME", .run = refuse, 2};
