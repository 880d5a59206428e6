/* When systemd restarts a service, it starts the new process only after the main one has ended. So the main
 * process is only the keeper's parent, which can exit while the keeper serves on until its successor takes
 * over. */
#pragma once

#include "base/error.h"

/* Returns only in the child, or on error. The parent passes on SIGTERM, SIGINT and SIGHUP, and exits as the
 * child does, or at once on SIGUSR2. When the parent is gone, the child gets a SIGTERM. */
bool service_fork(struct error *error);
