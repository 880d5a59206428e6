/* --socket: a process that carries connections from sockets in a sandbox to the host's. A mount of the host's
 * socket would go dead when its server restarts, and would let descriptors across. */
#pragma once

#include "base/control.h"
#include "netpolicy/mounts/exposure.h"
#include "netpolicy/rootfs/socket_files.h"

#include <sys/types.h>

struct socket_relay {
    string_vector paths; /* on the host, with no link in them */
    pid_t pid;           /* 0 if none runs */
    int lifeline; /* -1 if none runs. It brings a CONTROL_REFUSED if a server is replaced by a forbidden one.
                   */
};

/* Reads PATH[:INSIDE], and adds the socket's place in the sandbox to `files`. */
bool socket_relay_plan(struct socket_relay *relay, struct arena *arena, const char *argument,
                       const struct mounts *mounts, const guarded_path_vector *guarded,
                       socket_file_vector *files, struct error *error);
/* `files` has the listener for each path. It fails if a server is not running or is forbidden. */
bool socket_relay_start(struct socket_relay *relay, const struct socket_file *files, struct error *error);
void socket_relay_stop(struct socket_relay *relay);
/* The relay's main function. */
_Noreturn void socket_relay_run(char **paths, size_t count);
