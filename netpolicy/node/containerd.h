/* The node's running containerd, which reads its configuration only when it starts. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* The process that serves the socket, or 0 on error. */
pid_t containerd_find(const char *socket, struct error *error);
/* Ends it, and waits until the node's service manager has started it again. Containers run on meanwhile. */
bool containerd_restart(const char *socket, struct error *error);
