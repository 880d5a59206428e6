/* Who is at the other end of a control connection, as the kernel says. */
#pragma once

#include "conf/model/policy.h"

#include <sys/types.h>

struct caller {
    uid_t user;
    pid_t process;
    gid_t *groups;
    size_t group_count;
};

struct caller caller_of(int socket);                  /* the result's `groups` must be freed */
bool caller_administers(const struct caller *caller); /* true for root and the proxy's own user */
bool caller_may_launch(const struct caller *caller, const struct profile *profile);
