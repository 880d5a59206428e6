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
    bool has_proxy; /* a private one, which answers here */
};
typedef VECTOR(struct registration) registration_vector;

/* A listening socket, or -1. */
int registry_add(const char *id, const char *name, bool has_proxy, struct error *error);
/* The caller's own; for root, everyone's. With `wanted`, only those with that name or id. */
registration_vector registry_list(struct arena *arena, const char *wanted);
/* A blocking control socket; -1 if it has gone, or another user only poses as it. */
int registry_connect(const struct registration *entry, pid_t *launcher);
