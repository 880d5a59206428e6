/* Serves the gate over FUSE. */
#pragma once

#include "base/error.h"
#include "netpolicy/gate/gate.h"

/* Serves until the sandbox ends. `sandbox` is a descriptor of its first process. This takes over `device`,
 * the mounted FUSE device. */
bool server_run(struct gate *gate, int device, int sandbox, struct error *error);
