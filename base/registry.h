/* Finding a user's running sandboxes. Each launcher holds an abstract socket, which the kernel removes with
 * it, and which no sandbox can reach from its own network namespace. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <sys/types.h>

enum {
    SANDBOX_NAME_LIMIT = 64
};

struct registration {
    const char *address;
    const char *id;
    const char *name; /* may be "" */
    uid_t user;
    bool has_proxy; /* it has a private proxy, which accepts connections at `address` */
};
typedef VECTOR(struct registration) registration_vector;

/* A listening socket at an abstract address, or -1 with errno set. */
int registry_listen(const char *text);
/* Returns a listening socket, or -1. The sandbox is registered for as long as that is open. */
int registry_add(const char *id, const char *name, bool has_proxy, struct error *error);
/* Lists the caller's own sandboxes or, for root, everyone's. With `wanted`, it lists only those with that
 * name or id. */
registration_vector registry_list(struct arena *arena, const char *wanted);
/* Returns a blocking control socket. Returns -1 if the sandbox has ended, or if the socket belongs to another
 * user than its address says. */
int registry_connect(const struct registration *entry, pid_t *launcher);
