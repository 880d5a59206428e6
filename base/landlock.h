/* Landlock, at the best level that the kernel has. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum landlock_access {
    LANDLOCK_RUN = 1 << 0,
    LANDLOCK_READ = 1 << 1,
    LANDLOCK_WRITE = 1 << 2,
    LANDLOCK_CONNECT = 1 << 3, /* to a unix socket whose server is outside */
};

enum {
    LANDLOCK_LEAST_ABI = 2, /* ABI 1 forbids every rename from one folder to another */
    LANDLOCK_SOCKETS_ABI = 9,
};

/* The kernel's ABI, or 0 if it has no Landlock or one below LANDLOCK_LEAST_ABI. */
int landlock_abi(void);
/* Makes a ruleset that refuses every access to files that is not added to it and, where the kernel can,
 * signals and unix sockets that lead outside. Returns -1 on error. */
int landlock_new(struct error *error);
/* Allows access to a file, or to all below a folder. A path that does not exist is skipped, and so is one to
 * a pipe or socket that is in no file system. */
bool landlock_allow(int rules, const char *path, unsigned access, struct error *error);
/* The same for an open descriptor; `path` only names it in the error. */
bool landlock_allow_open(int rules, int place, const char *path, unsigned access, struct error *error);
bool landlock_enforce(int rules, struct error *error);
