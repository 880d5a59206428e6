/* The socket at which a shared proxy takes sandboxes and commands. */
#pragma once

#include "base/error.h"
#include "conf/model/policy.h"

/* Of mode 0600. It replaces one that a dead proxy left. -1 on error. */
int control_socket_listen(const char *path, struct error *error);

/* Where the policy has `groups`, all may connect, and each is known by its credentials. */
void control_socket_set_mode(const struct policy *policy);
