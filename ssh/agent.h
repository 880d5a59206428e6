/* Talking to a real ssh-agent (draft-ietf-sshm-ssh-agent, and OpenSSH's PROTOCOL.agent). */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum agent_message {
    AGENT_FAILURE = 5,
    AGENT_SUCCESS = 6,
    AGENT_LIST = 11,
    AGENT_LISTED = 12,
    AGENT_SIGN = 13,
    AGENT_SIGNED = 14,
    AGENT_EXTENSION = 27,
};

/* A socket that does not block, or -1. */
int ssh_agent_connect(const char *path, struct error *error);
/* Sends a message, and puts the answer in `answer`; neither has its length in front. It gives up early if
 * `lifeline`, which may be -1, becomes readable. */
bool ssh_agent_ask(int agent, struct slice message, struct buffer *answer, uint64_t limit_ms, int lifeline);
/* Gives the agent's keys, as ssh_list_has() takes them. */
bool ssh_agent_list(struct arena *arena, const char *path, struct slice *keys, struct error *error);
