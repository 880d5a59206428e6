/* Landlock, at the best level that the kernel has. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum landlock_access {
    LANDLOCK_RUN = 1 << 0,
    LANDLOCK_READ = 1 << 1,
    LANDLOCK_WRITE = 1 << 2,
};

enum {
    LANDLOCK_LEAST_ABI = 2, /* the first forbids renaming from one folder to another */
    LANDLOCK_SOCKETS_ABI = 9,
};

/* The ABI that is used: 0 if the kernel has none that will do. */
int landlock_abi(void);
/* It refuses every access to files that is not then allowed and, where the kernel can, signals and unix
 * sockets that lead outside. -1 on error. */
int landlock_new(struct error *error);
/* For a file, or all below a folder. What does not exist, or has no path, is passed over. */
bool landlock_allow(int rules, const char *path, unsigned access, struct error *error);
/* The same for what is open; `path` is for the error. */
bool landlock_allow_open(int rules, int place, const char *path, unsigned access, struct error *error);
bool landlock_enforce(int rules, struct error *error);
