/* Decides what becomes of each message that a sandbox sends to its ssh-agent. It reads and writes nothing. */
#pragma once

#include "ssh/permits.h"

enum {
    SSH_MESSAGE_LIMIT = 32 * 1024
};

/* What one connection has shown about the SSH session that it serves. A zeroed one is new. */
struct ssh_binding {
    struct buffer message; /* its session-bind@openssh.com, if the server's signature in that is right */
    const char *flaw;      /* if set, nothing is signed on this connection, for this reason */
};

struct ssh_verdict {
    enum {
        SSH_ANSWER, /* with `answer` */
        SSH_REFUSE,
        SSH_SIGN, /* the message goes to the real agent; for a login, after the binding's */
    } action;
    struct slice answer;
    const char *kind; /* "git", "login" or "other" */
    const char *why;  /* of a refusal */
    const struct ssh_login *login;
    /* These describe the request, and may be empty. */
    struct slice key; /* a fingerprint, as is the next */
    struct slice host_key;
    struct slice user;
    struct slice digest;
};

/* `message` has no length in front. The verdict points into it and into the arena. */
struct ssh_verdict ssh_judge(struct arena *arena, const struct ssh_permits *permits,
                             struct ssh_binding *binding, struct slice message, uint64_t now);
