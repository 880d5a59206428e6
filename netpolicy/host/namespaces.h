/* New processes in new namespaces. */
#pragma once

#include "base/process.h"

#include <sys/types.h>

#define USER_MAP_HELPER "/usr/bin/newuidmap"

/* Like fork(), with CLONE_NEW* flags, and into a version 2 cgroup unless that is -1. Returns -1 on error. */
pid_t namespaces_fork(unsigned long flags, int cgroup, struct error *error);

struct id_pair {
    struct identity inside;
    struct identity outside;
    unsigned following; /* how many of the next ids on each side are paired too */
};

/* Gives the process's new user namespace these ids. More than one needs root, or the caller's subordinate
 * ids. */
bool namespaces_map(pid_t process, const struct id_pair *pairs, size_t count, struct error *error);
/* Adds the likely cure to an ordinary user's set-up error, if the system restricts user namespaces. */
void namespaces_explain(struct error *error);
