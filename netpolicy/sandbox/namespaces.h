/* New processes in new namespaces. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Like fork(), with CLONE_NEW* flags. -1 on error. */
pid_t namespaces_fork(unsigned long flags, struct error *error);

struct identity {
    uid_t user;
    gid_t group;
};

/* Gives the process's new user namespace exactly one user and one group. */
bool namespaces_map(pid_t process, struct identity inside, struct identity outside, struct error *error);
/* Adds the likely cure to an ordinary user's set-up error, if the system restricts user namespaces. */
void namespaces_explain(struct error *error);
