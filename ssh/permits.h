/* What a sandbox may have signed. The launcher works it out, and the filter holds to it. */
#pragma once

#include "base/buffer.h"

/* Each list is SSH strings in a row, as ssh_list_has() takes them. */
struct ssh_login {
    struct slice url;         /* tcp://HOST:PORT */
    struct slice principal;   /* the name that the host's certificate must have */
    struct slice user;        /* empty for any */
    struct slice keys;        /* a list of the user's keys that may log in */
    struct slice host_keys;   /* a list, from known_hosts */
    struct slice authorities; /* a list, from @cert-authority */
    struct slice revoked;     /* a list, from @revoked */
};

struct ssh_permits {
    struct slice signing_key; /* empty unless commits are signed */
    VECTOR(struct ssh_login) logins;
};

void ssh_permits_pack(const struct ssh_permits *permits, struct buffer *out);
/* The result points into `packed`. */
bool ssh_permits_unpack(struct arena *arena, struct slice packed, struct ssh_permits *permits);
