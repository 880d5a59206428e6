/* The node's running containerd, which reads its configuration only when it starts. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Whether it answers as a runtime for pods. It also runs on without that part, if it finds its settings
 * wrong. */
bool containerd_check(const char *socket, struct error *error);
/* Ends it if it runs, and waits until the node's service manager has started it again and it passes that
 * check. Containers run on meanwhile. */
bool containerd_restart(const char *socket, uint64_t limit_ms, struct error *error);
