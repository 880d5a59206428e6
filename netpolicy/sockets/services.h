/* Tells the unix sockets that amount to the host itself: whoever can use one can run programs there, or has
 * the user's keys. Each function fails for such a socket, with what to use instead. */
#pragma once

#include "base/error.h"

const char *services_describe(const char *path); /* by its name; NULL for any other socket */
bool services_check_name(const char *path, struct error *error);
bool services_check_file(const char *path,
                         struct error *error); /* against the agent that SSH_AUTH_SOCK names */
/* Looks at the name that the server gave its socket, which no link or mount changes, and at its program. If
 * that cannot be seen, it asks the server questions on further connections, which `connect` makes. */
bool services_check_server(int connection, int (*connect)(int file), int file, struct error *error);
