/* The socket at which a shared proxy takes sandboxes and commands. */
#pragma once

#include "base/error.h"
#include "conf/model/policy.h"

/* Returns a listening socket of mode 0600, or -1 on error. It replaces a socket file that a dead proxy
 * left. */
int control_socket_listen(const char *path, struct error *error);

/* If the policy has `groups`, every user may connect, and the keeper checks each caller's credentials.
 * Otherwise the mode is 0600. */
void control_socket_set_mode(const struct policy *policy);
