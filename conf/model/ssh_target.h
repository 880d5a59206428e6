/* [USER@]HOST[:PORT], as --ssh and sandbox.ssh take it. */
#pragma once

#include "base/url.h"

#define SSH_USER_PUNCTUATION "-_.@+"
#define SSH_ADVICE \
    "a tunnel alone brings no SSH keys; to log in with yours, start the sandbox with --ssh HOST"

enum {
    SSH_PORT = 22
};

struct ssh_target {
    const char *user; /* or NULL */
    const char *name; /* as it was written, since ssh tells aliases apart by their case */
    struct host host;
    uint16_t port; /* or 0 */
};

/* Returns a static description of the problem, or NULL. */
const char *ssh_target_parse(struct arena *arena, const char *text, struct ssh_target *target);
